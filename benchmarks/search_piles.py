"""The piles that searches are simulated on, and the simulation itself."""

import gzip
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from text_sets import load

import tfwpl
from tfwpl.rows.fingerprints import text_keys

RECALL, LABELS_A_SET = 0.95, 10
# Each description says only what the review's title does.
REVIEWS = {
    "Kitchenham_2010": "systematic literature reviews in software engineering",
    "Cohen_2006_BetaBlockers": "drug class review on beta adrenergic blockers",
    "screening_nudging": "nudging healthcare professionals towards evidence-based medicine",
}
SETS = (*REVIEWS, "clinc150", "reuters")


class Task(NamedTuple):
    name: str
    about: str
    truth: np.ndarray


def _all_rows(suite: Path, name: str) -> tuple[list[str], list[str], np.ndarray]:
    if (path := suite / f"screening/{name}.jsonl.gz").exists():
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            records = list(map(json.loads, lines))
        return (
            [r["text"] for r in records],
            [name],
            np.array([[bool(r["labels"])] for r in records]),
        )
    corpus = load(suite, name)
    assert corpus.test
    rows = corpus.train + corpus.test
    return rows.texts, corpus.labels, rows.targets


def pile(suite: Path, name: str, development: bool = False) -> tuple[list[str], list[Task]]:
    """The different texts, and ten drawn labels of 30 texts to 5%. `development` takes the next."""
    texts, labels, targets = _all_rows(suite, name)
    kept = np.sort(np.unique(text_keys(texts), return_index=True)[1])
    texts, targets = [texts[n] for n in kept], targets[kept]
    if name in REVIEWS:
        return texts, [Task(name, REVIEWS[name], targets[:, 0])]
    rare = np.flatnonzero((targets.sum(axis=0) >= 30) & (targets.mean(axis=0) <= 0.05))
    drawn = np.random.default_rng(0).permutation(rare)[LABELS_A_SET * development :][:LABELS_A_SET]
    words = str.maketrans("_-", "  ")
    return texts, [Task(labels[n], labels[n].translate(words), targets[:, n]) for n in drawn]


def starting_rows(truth: np.ndarray, seed: int) -> list[int]:
    rng = np.random.default_rng(seed)
    return [int(rng.choice(np.flatnonzero(side))) for side in (truth, ~truth)]


def batch_size(read: int) -> int:
    return max(10, read // 10)


def batches(search: tfwpl.Search, truth: np.ndarray, start: list[int]) -> Iterator[list[int]]:
    """Begin anew, and yield all the rows read so far after each batch."""
    search.forget(range(len(truth)))
    search.record(read := list(start), truth[start])
    while len(rows := search.next(batch_size(len(read)))):
        search.record(rows, truth[rows])
        yield (read := read + rows.tolist())


def first_where(steps: Iterator[list[int]], is_done: Callable[[list[int]], bool]) -> list[int]:
    return next(read for read in steps if is_done(read))


def share_for_recall(steps: Iterator[list[int]], truth: np.ndarray) -> float:
    """The share of the pile that is read up to the positive that reaches the recall."""
    needed = math.ceil(RECALL * truth.sum())
    read = first_where(steps, lambda read: truth[read].sum() >= needed)
    return float((np.flatnonzero(truth[read])[needed - 1] + 1) / len(truth))
