"""Thresholds that labels with few positives borrow from the others."""

from collections.abc import Sequence

import numpy as np

from tfwpl.decisions.candidate_thresholds import Cuts, negative_weight
from tfwpl.decisions.operating_point import Floors
from tfwpl.decisions.outliers import usual_range
from tfwpl.decisions.thresholds import choose_cut

_CUTS = 2048
_BORROWED_POSITIVES = 10


def _f_beta_at(
    cuts: np.ndarray, beta: float, truth: np.ndarray, scores: np.ndarray, base_rate: float | None
) -> np.ndarray:
    flagged, hits = (len(x) - np.searchsorted(np.sort(x), cuts) for x in (scores, scores[truth]))
    alarms = negative_weight(truth, base_rate) * (flagged - hits)
    return hits / (beta**2 * truth.sum() + hits + alarms)


def pooled_thresholds(
    targets: np.ndarray,
    scores: np.ndarray,
    beta: float = 1.0,
    base_rates: Sequence[float | None] = (),
) -> list[float]:
    """A threshold for each column of scores that share one scale, as one model's logits do.

    One badly scored positive out of two would drag a label's own best threshold far down. So each
    label maximises its own F-beta plus the labels' mean, which weighs as much as ten positives.
    """
    columns = list(zip(targets.T, scores.T, base_rates or [None] * scores.shape[1], strict=True))
    if len(columns) == 1:
        single = Cuts.of(targets[:, 0], scores[:, 0], base_rate=columns[0][2])
        return [single.threshold(choose_cut(single, beta, Floors(), None).cut)]
    # An extreme score would leave all the others between two cuts.
    usual = np.clip(scores, *usual_range(targets.ravel(), scores.ravel()))
    cuts = np.linspace(usual.min(), usual.max(), _CUTS, dtype=scores.dtype)
    curves = np.array([_f_beta_at(cuts, beta, *column) for column in columns])
    goals = targets.sum(axis=0)[:, None] * curves + _BORROWED_POSITIVES * curves.mean(axis=0)
    ties = [np.flatnonzero(goal == goal.max()) for goal in goals]
    return [float(cuts[best[len(best) // 2]]) for best in ties]
