"""`audit`, `suggest`, `diff` and `drift`, each on a task with a known answer.

Usage: python benchmarks/upkeep.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...
"""

import contextlib
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from text_sets import SHORT, arguments, load

import tfwpl
from tfwpl.console import verbosity
from tfwpl.data import split_corpus
from tfwpl.data.partitions import group_numbers
from tfwpl.decisions.deciding import decide
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.decisions.paired_comparison import paired_comparison
from tfwpl.paper.tables import markdown_table
from tfwpl.readers.corpus import Corpus
from tfwpl.release.publishing import publish
from tfwpl.rows import Rows
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.fit import fit
from tfwpl.training.fitted import Fitted
from tfwpl.training.settings import make_settings

MOST_ROWS = 6_000
SEEDS = 5
MOST_LABELS, ROUNDS = 2_800, 14
SETS = (*SHORT, "screening_nudging")


def shuffled(rows: Rows, seed: int, most: int | None = None) -> Rows:
    return rows.take(np.random.default_rng(seed).permutation(len(rows))[:most])


def trained(corpus: Corpus, train: Rows, test: Rows | None, **options: Any) -> Fitted:
    settings = make_settings(**{"preset": "fast", "folds": 0, **options})
    splits = split_corpus(replace(corpus, train=train, test=test), **settings.splitting)
    return fit(splits, settings, locate_vectors("auto") if settings.reads_vectors else None)


def scores_on_test(corpus: Corpus, fitted: Fitted) -> np.ndarray:
    """A label that was too rare to learn gets 0 for all rows."""
    test = fitted.held_out["test"]
    scores = np.zeros((len(test.scores), len(corpus.labels)))
    scores[:, list(map(corpus.labels.index, test.labels))] = test.scores
    return scores


def cleanlab_quality(texts: list[str], y: np.ndarray, strength: float) -> tuple[np.ndarray, float]:
    """Its label quality scores, and the held-out likelihood that chooses the regression's C."""
    from cleanlab import multilabel_classification, rank

    x = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2).fit_transform(texts)
    model: Any = LogisticRegression(C=strength, max_iter=200)
    if y.ndim == 2:
        model = OneVsRestClassifier(LogisticRegression(C=strength, solver="liblinear"))
    folds = KFold(5, shuffle=True, random_state=0)
    p = cross_val_predict(model, x, y, cv=folds, method="predict_proba")
    if y.ndim == 1:
        quality = rank.get_label_quality_scores(y, p)
        return quality, np.log(quality + 1e-9).mean()
    sets = [np.flatnonzero(row).tolist() for row in y]
    quality = multilabel_classification.get_label_quality_scores(sets, p)
    return quality, np.log(np.where(y, p, 1 - p) + 1e-9).mean()


def audit(corpus: Corpus, _: Corpus) -> dict[str, float]:
    """A flipped row gets another class at random or, of several labels, has one toggled."""
    rows, rng = shuffled(corpus.train, 0, MOST_ROWS), np.random.default_rng(0)
    flipped = np.arange(len(rows)) < len(rows) // 100
    if rows.targets.sum(axis=1).max() == 1:
        y, classes = pd.factorize(rows.targets @ np.arange(1, len(corpus.labels) + 1))
        y[flipped] = (y[flipped] + rng.integers(1, len(classes), flipped.sum())) % len(classes)
    else:
        y = rows.targets.copy()
        y[flipped, rng.integers(y.shape[1], size=flipped.sum())] ^= True
    ours = tfwpl.audit(rows.texts, y, count=len(rows))["row"].to_numpy() - 1
    peers = [cleanlab_quality(rows.texts, y, strength) for strength in (1, 10, 100)]
    return {
        "audit": average_precision_score(flipped[ours], -np.arange(len(rows))),
        "cleanlab": average_precision_score(flipped, -max(peers, key=lambda each: each[1])[0]),
    }


@contextlib.contextmanager
def exported(fitted: Fitted) -> Iterator[tfwpl.Classifier]:
    with tempfile.TemporaryDirectory() as folder:
        yield tfwpl.load(publish(fitted, decide(fitted.validation, OperatingPoint()), Path(folder)))


def with_examples_first(rows: Rows, each: int) -> Rows:
    first = np.flatnonzero((rows.targets & (rows.targets.cumsum(axis=0) <= each)).any(axis=1))
    return rows.take(np.append(first, np.delete(np.arange(len(rows)), first)))


def suggest(examples_a_label: int, corpus: Corpus, _: Corpus) -> dict[str, Any]:
    """Both start from a few examples of each label. Random's figures are means of three draws."""
    assert corpus.test
    pools = [with_examples_first(shuffled(corpus.train, n), examples_a_label) for n in range(3)]
    pool, targets = pools[0], corpus.test.targets
    train = partial(trained, corpus, test=corpus.test, folds="auto")

    def precision(rows: Rows) -> float:
        return macro_average_precision(targets, scores_on_test(corpus, train(rows)))

    def at_random(count: int) -> float:
        return statistics.mean(precision(rows.take(np.arange(count))) for rows in pools)

    each = min(MOST_LABELS, len(pool)) // ROUNDS
    chosen = np.arange(each * (4 if examples_a_label * len(corpus.labels) > 2 * each else 2))
    while len(chosen) < each * ROUNDS // 2:
        with exported(train(pool.take(chosen))) as model:
            chosen = np.append(chosen, tfwpl.suggest(model, pool.texts, count=each)["row"] - 1)
    return {
        "suggested, half": precision(pool.take(chosen)),
        "random, half": at_random(each * ROUNDS // 2),
        "random, all": at_random(each * ROUNDS),
    }


def diff(corpus: Corpus, _: Corpus) -> dict[str, Any]:
    """The default preset. Another seed has other validation rows, weights and batches."""
    assert corpus.test
    rows, test = shuffled(corpus.train, 0, MOST_ROWS), corpus.test

    def run(rows: Rows, seed: int) -> np.ndarray:
        return scores_on_test(corpus, trained(corpus, rows, test, preset="default", seed=seed))

    def verdict(a: np.ndarray, b: np.ndarray) -> str:
        return paired_comparison(corpus.labels, test.targets, a, b, group_numbers(test))["verdict"]

    runs, tenth = (
        [run(rows, seed) for seed in range(SEEDS)],
        run(shuffled(rows, 0, len(rows) // 10), 0),
    )
    pairs = [verdict(a, b) for a, b in itertools.combinations(runs, 2)]
    return {
        "pairs of seeds": len(pairs),
        "called different": len(pairs) - pairs.count("same"),
        f"a tenth called worse, of {SEEDS}": [verdict(each, tenth) for each in runs].count("worse"),
    }


def drift(corpus: Corpus, other: Corpus) -> dict[str, Any]:
    """Samples of 100 and 1,000 texts, for a held-out model and a small cross-validated one."""
    rows = shuffled(corpus.train, 0)
    learnt, fresh = (rows.take(part) for part in np.array_split(np.arange(len(rows)), 2))
    alarms: dict[str, list[bool]] = {"same set": [], "another set": []}
    for most, options in ((MOST_ROWS, {}), (800, {"folds": 5, "preset": "default"})):
        fitted = trained(corpus, shuffled(learnt, 0, most), None, **options)
        with exported(fitted) as model:
            for name, source, samples in (("same set", fresh, 20), ("another set", other.train, 4)):
                for seed in range(samples):
                    texts = shuffled(source, seed, (100, 1_000)[seed % 2]).texts
                    alarms[name].append(tfwpl.drift(model, texts)["drifted"])
    return {f"{name}, of {len(found)}": sum(found) for name, found in alarms.items()}


ROWS: dict[str, Callable[[Corpus, Corpus], dict[str, Any]]] = {
    **{each.__name__: each for each in (audit, diff, drift)},
    "suggest": partial(suggest, 4),
    "suggest, cold": partial(suggest, 0),
}


def main() -> None:
    suite, results, rows, sets = arguments(__doc__, list(ROWS), SETS)
    for name in sets:
        corpus, other = load(suite, name), load(suite, SETS[SETS.index(name) - 1])
        for row in rows:
            with verbosity(False):
                results.fill(row, name, partial(ROWS[row], corpus, other))
    for row in rows:
        if cells := [results.cells[row, name] for name in SETS if (row, name) in results.cells]:
            lines = [
                [f"{v:.3f}" if isinstance(v, float) else str(v) for v in list(cell.values())[1:]]
                for cell in cells
            ]
            print(markdown_table([row, *list(cells[0])[2:]], lines), end="\n\n")


if __name__ == "__main__":
    main()
