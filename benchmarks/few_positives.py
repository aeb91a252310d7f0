"""The default preset on 640 texts with 40 positives, beside logistic regression.

Usage: python benchmarks/few_positives.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...
"""

import tempfile
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV
from text_peers import words_and_characters
from text_sets import arguments, load

import tfwpl
from tfwpl.paper.tables import markdown_table
from tfwpl.readers.corpus import Corpus
from tfwpl.rows import Rows

POSITIVES, NEGATIVES, LEAST_HELD_OUT, MOST_HELD_OUT = 40, 600, 50, 3_000
DRAWS = {f"draw {seed}": seed for seed in range(2)}


def draw(corpus: Corpus, seed: int) -> tuple[str, Rows, Rows]:
    """A label at random, the texts to learn it from, and others to judge by."""
    assert corpus.test
    rng, rows = np.random.default_rng(seed), corpus.train + corpus.test
    rows = rows.take(np.unique(np.array(rows.texts, object), return_index=True)[1])
    column = rng.choice(np.flatnonzero(rows.targets.sum(axis=0) >= POSITIVES + LEAST_HELD_OUT))
    rows = rows.with_labels([column])
    yes, no = (rng.permutation(np.flatnonzero(rows.targets == side)) for side in (True, False))
    learnt = rng.permutation(np.r_[yes[:POSITIVES], no[:NEGATIVES]])
    held_out = np.r_[yes[POSITIVES:][:MOST_HELD_OUT], no[NEGATIVES:][:MOST_HELD_OUT]]
    return corpus.labels[column], rows.take(learnt), rows.take(held_out)


def precision(held_out: Rows, scores: np.ndarray) -> float:
    """Weighted to the share of positives in training, since AP depends on that."""
    truth = held_out.targets.ravel()
    weights = np.where(truth, POSITIVES / truth.sum(), NEGATIVES / (~truth).sum())
    return float(average_precision_score(truth, scores.ravel(), sample_weight=weights))


def logistic_regression(learnt: Rows, asked: list[str]) -> np.ndarray:
    tfidf = words_and_characters()
    grid = {"C": [1, 10, 100], "class_weight": [None, "balanced"]}
    model = LogisticRegression(solver="liblinear", random_state=0)
    search = GridSearchCV(model, grid, scoring="average_precision")
    search.fit(tfidf.fit_transform(learnt.texts), learnt.targets.ravel())
    return search.decision_function(tfidf.transform(asked))


def measure(corpus: Corpus, seed: int) -> dict[str, Any]:
    label, learnt, held_out = draw(corpus, seed)
    with tempfile.TemporaryDirectory() as folder:
        model = tfwpl.train(
            learnt.texts, learnt.targets.ravel(), out=folder, strict=False, verbose=False
        )
        assert model
        scores = model.predict(held_out.texts)["score"]
    return {
        "label": label,
        "ap": precision(held_out, scores),
        "reported": model.card["metrics"]["test"]["macro"]["average_precision"],
        "logistic": precision(held_out, logistic_regression(learnt, held_out.texts)),
    }


def main() -> None:
    suite, results, rows, sets = arguments(__doc__, list(DRAWS))
    for name in sets:
        corpus = load(suite, name)
        for row in rows:
            results.fill(row, name, partial(measure, corpus, DRAWS[row]))
    ours, reported, peer = (
        np.array([cell[figure] for cell in results.cells.values()])
        for figure in ("ap", "reported", "logistic")
    )
    figures = {
        "held-out AP of `default`": ours,
        "of logistic regression": peer,
        "their difference": ours - peer,
        "reported AP, less the held-out one": reported - ours,
        "the size of that error": np.abs(reported - ours),
    }
    lines = [
        [name, f"{values.mean():.3f} ± {values.std(ddof=1) / len(values) ** 0.5:.3f}"]
        for name, values in figures.items()
    ]
    print(markdown_table([f"{len(ours)} draws", "mean, and its standard error"], lines))


if __name__ == "__main__":
    main()
