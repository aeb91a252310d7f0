"""Scoring every row with a linear model that did not learn from it, to judge its labels."""

import numpy as np
from scipy import special

from tfwpl.data.splits import Splits
from tfwpl.errors import InputError
from tfwpl.models.branch import NO_WORDS
from tfwpl.models.linear.features import Counts, Features
from tfwpl.models.linear.solver import Solver

_MOST_TERMS, _MOST_WEIGHTS = 200_000, 24_000_000
_STRENGTH, _STEPS, _LONGEST_STEP = 0.3, 20, 8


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


def out_of_fold_scores(splits: Splits) -> np.ndarray:
    """A softmax's logits if the classes are exclusive, and otherwise an SVM's margins."""
    targets, counts = splits.train.targets, Counts.of(splits.train.text_view, None)
    if not counts.words.nnz:
        raise InputError(NO_WORDS)
    counts = counts.with_keys(counts.commonest(min(_MOST_TERMS, _MOST_WEIGHTS // targets.shape[1])))
    scores = np.zeros(targets.shape)
    for held in splits.folds:
        rest = np.setdiff1d(np.flatnonzero(targets.any(axis=1) | (not splits.exclusive)), held)
        learnt = counts.take(rest)
        x = learnt.weighted(idf := learnt.idf())
        if splits.exclusive:
            kernel, bias = softmax_regression(x, targets[rest])
        else:
            kernel, bias, _ = Solver(x, targets[rest], np.ones(len(rest))).solve(_STRENGTH)
        scores[held] = counts.take(held).weighted(idf).times(kernel) + bias
    return scores
