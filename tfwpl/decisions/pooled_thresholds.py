"""Thresholds that labels with few positives borrow from the others."""

import numpy as np

from tfwpl.decisions.candidate_thresholds import Cuts
from tfwpl.decisions.operating_point import Rule
from tfwpl.decisions.outliers import usual_range
from tfwpl.decisions.thresholds import choose_cut

_CUTS = 2048
_BORROWED_POSITIVES = 10


def _f_beta_at(
    cuts: np.ndarray, beta: float, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    reached = np.searchsorted(cuts, scores, "right")  # How many of the cuts flag each row.
    flagged, hits = (
        np.bincount(reached, each, len(cuts) + 1)[:0:-1].cumsum()[::-1] for each in (weights, truth)
    )
    return hits / (beta**2 * truth.sum() + flagged)


def pooled_thresholds(
    targets: np.ndarray,
    scores: np.ndarray,
    beta: float = 1.0,
    weights: np.ndarray | None = None,
) -> list[float]:
    """A threshold for each column of scores that share one scale, as one model's logits do.

    One badly scored positive out of two would drag a label's own best threshold far down. So each
    label maximises its own F-beta plus the labels' mean, which weighs as much as ten positives.
    """
    weights = np.ones_like(scores) if weights is None else weights
    columns = list(zip(targets.T, scores.T, weights.T, strict=True))
    if len(columns) == 1:
        single = Cuts.of(targets[:, 0], scores[:, 0], weights=weights[:, 0])
        return [single.threshold(choose_cut(single, Rule(beta)).cut)]
    # An extreme score would leave all the others between two cuts.
    usual = np.clip(scores, *usual_range(targets.ravel(), scores.ravel()))
    cuts = np.linspace(usual.min(), usual.max(), _CUTS, dtype=scores.dtype)
    curves = np.array([_f_beta_at(cuts, beta, *column) for column in columns])
    goals = targets.sum(axis=0)[:, None] * curves + _BORROWED_POSITIVES * curves.mean(axis=0)
    ties = [np.flatnonzero(goal == goal.max()) for goal in goals]
    return [float(cuts[best[len(best) // 2]]) for best in ties]
