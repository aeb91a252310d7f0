"""Scoring every row with a model that did not learn from it, to judge its labels."""

import numpy as np
from scipy import sparse, special

from tfwpl.data.splits import Splits
from tfwpl.decisions.clear_gain import is_clear_gain
from tfwpl.errors import InputError
from tfwpl.models.branch import NO_WORDS
from tfwpl.models.columns.matrix import ColumnMatrix, in_calls
from tfwpl.models.forest.growing import grow
from tfwpl.models.linear.columns import Bins
from tfwpl.models.linear.features import Counts, Features
from tfwpl.models.linear.solver import Solver

_MOST_TERMS, _MOST_WEIGHTS = 200_000, 24_000_000
_STRENGTH, _STEPS, _LONGEST_STEP = 0.3, 20, 8
_TREES = 100


def softmax_regression(x: Features, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias after a few of Nesterov's steps, which stop short of fitting noise.

    A hinge loss ignores how wrong a wrong class is, but that is what tells a mislabelled row from a
    close call. So classes are judged by this. As in `Solver`, the kernel is a sum of centred rows.
    """

    def logits(rows: np.ndarray) -> np.ndarray:
        product = x.times(x.transposed_times(rows - rows.mean(axis=0)))
        return product - product.mean(axis=0)

    probe = np.random.default_rng(0).standard_normal((len(targets), 1), np.float32)
    for _ in range(10):  # The largest eigenvalue bounds the step.
        probe = logits(probe)
        probe /= (largest := max(float(np.linalg.norm(probe)), 1e-6))
    rate, prior = min(targets.shape[1], _LONGEST_STEP) / largest, np.log(targets.mean(0, "f"))
    rows = before = np.zeros(targets.shape, np.float32)
    for step in range(_STEPS):
        ahead = rows + step / (step + 3) * (rows - before)
        before, rows = rows, ahead - rate * (special.softmax(logits(ahead) + prior, 1) - targets)
    kernel = x.transposed_times(rows - rows.mean(axis=0))
    return kernel, prior - x.times(kernel).mean(axis=0)


def _forest_scores(splits: Splits) -> np.ndarray:
    matrix, scores = ColumnMatrix(splits), np.zeros(splits.train.targets.shape)
    for number, held in enumerate(splits.folds):
        fold = splits.fold(number)
        scores[held] = in_calls(grow(matrix, fold.train, _TREES, 0), matrix(fold.validation))
    return scores


def _linear_scores(splits: Splits, counts: Counts, bins: sparse.csr_array | None) -> np.ndarray:
    """A softmax's logits if the classes are exclusive, and otherwise an SVM's margins."""
    targets = splits.train.targets

    def features(rows: np.ndarray, idf: np.ndarray) -> Features:
        of_texts = counts.take(rows).weighted(idf)
        return of_texts if bins is None else of_texts.beside(bins[rows])

    scores = np.zeros(targets.shape)
    for held in splits.folds:
        rest = np.setdiff1d(np.flatnonzero(targets.any(axis=1) | (not splits.exclusive)), held)
        x = features(rest, idf := counts.take(rest).idf())
        if splits.exclusive:
            kernel, bias = softmax_regression(x, targets[rest])
        else:
            kernel, bias, _ = Solver(x, targets[rest], np.ones(len(rest))).solve(_STRENGTH)
        scores[held] = features(held, idf).times(kernel) + bias
    return scores


def out_of_fold_scores(splits: Splits) -> np.ndarray:
    """A table gets a forest's, and texts a linear model's, with any features that earn a place."""
    rows = splits.train
    if not rows.has_text:
        return _forest_scores(splits)
    counts = Counts.of(rows.text_view, None)
    if not counts.words.nnz:
        raise InputError(NO_WORDS)
    counts = counts.with_keys(
        counts.commonest(min(_MOST_TERMS, _MOST_WEIGHTS // len(splits.labels)))
    )
    scores = _linear_scores(splits, counts, None)
    if rows.feature_arrays:
        wider = _linear_scores(splits, counts, Bins(ColumnMatrix(splits), rows).of(rows))
        return wider if is_clear_gain(rows.targets, scores, wider) else scores
    return scores
