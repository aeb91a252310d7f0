"""Which unlabelled texts are most worth a label."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

_ALIKE, _MOST_CHARACTERS = 0.7, 5_000
_MANY_LABELLED = 0.25  # In labels a row.
# A word, or one character of a script that is written without spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")


def worth(probabilities: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """The model's doubt about each label, which counts for more where it has had few positives."""
    return (probabilities * (1 - probabilities)) @ (1 / (positives + 1))


def _shingles(text: str) -> set[object]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold())
    words = ["0" if word.isdecimal() else word for word in words]
    return {*words, *itertools.pairwise(words)} or {text}


def _is_alike(first: set[object], second: set[object]) -> bool:
    shared = len(first & second)
    return shared >= _ALIKE * (len(first) + len(second) - shared)


def unfamiliarity(probabilities: np.ndarray, labels_a_row: float, rng: Any) -> np.ndarray:
    """Where to look for a label that the model lacks.

    Its texts fit no learnt label. Where few texts have a label at all, that tells nothing.
    """
    is_telling = labels_a_row > _MANY_LABELLED
    return -probabilities.max(axis=1) if is_telling else rng.random(len(probabilities))


def pick(
    texts: Sequence[str | None],
    probabilities: np.ndarray,
    positives: np.ndarray,
    count: int,
    strange: np.ndarray,
    explored: float,
) -> list[int]:
    """The worthiest rows in turn, none nearly the same as an earlier one.

    Each pick adds its likely positives, so one label does not take them all. The share `explored`
    of the turns go to the rows that are most `strange`. A row whose text is None is like no other.
    """
    picked: dict[int, set[object]] = {}
    positives, waiting = positives.astype(np.float32), np.ones(len(texts), bool)
    while len(picked) < count and waiting.any():
        explores = int((len(picked) + 1) * explored) > int(len(picked) * explored)
        rows = np.flatnonzero(waiting)
        goal = strange if explores else worth(probabilities, positives)
        for row in rows[np.argsort(-goal[rows], kind="stable")]:
            waiting[row], text = False, texts[row]
            shingles: set[object] = {row} if text is None else _shingles(text)
            if not any(_is_alike(shingles, other) for other in picked.values()):
                picked[int(row)] = shingles
                positives += probabilities[row]
                break
    return list(picked)
