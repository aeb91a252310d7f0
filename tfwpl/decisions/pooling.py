"""Thresholds that labels with few positives borrow from the others."""

import numpy as np

from tfwpl.decisions.outliers import usual_range
from tfwpl.decisions.thresholds import OperatingPoint, search_threshold

_CUTS = 2048
_BORROWED_POSITIVES = 10


def _f_beta_at(cuts: np.ndarray, truth: np.ndarray, scores: np.ndarray, beta: float) -> np.ndarray:
    flagged, hits = (len(x) - np.searchsorted(np.sort(x), cuts) for x in (scores, scores[truth]))
    return hits / (beta**2 * truth.sum() + flagged)


def pooled_thresholds(targets: np.ndarray, scores: np.ndarray, beta: float = 1.0) -> list[float]:
    """A threshold for each column of scores that share one scale, as one model's logits do.

    One badly scored positive out of two would drag a label's own best threshold far down. So each
    label maximises its own F-beta plus the labels' mean, which weighs as much as ten positives.
    """
    columns = list(zip(targets.T, scores.T, strict=True))
    if len(columns) == 1:
        return [search_threshold(*columns[0], OperatingPoint(beta))[0]]
    # An extreme score would leave all the others between two cuts.
    usual = np.clip(scores, *usual_range(targets.ravel(), scores.ravel()))
    cuts = np.linspace(usual.min(), usual.max(), _CUTS, dtype=scores.dtype)
    curves = np.array([_f_beta_at(cuts, *column, beta) for column in columns])
    goals = targets.sum(axis=0)[:, None] * curves + _BORROWED_POSITIVES * curves.mean(axis=0)
    ties = [np.flatnonzero(goal == goal.max()) for goal in goals]
    return [float(cuts[best[len(best) // 2]]) for best in ties]
