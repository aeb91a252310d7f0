"""Keeping a few extreme scores from deciding a fit."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

T = TypeVar("T")
_CLEARLY_BETTER = 0.98


def usual_range(
    truth: np.ndarray, scores: np.ndarray, tail: float = 0.1, reach: float = 20.0
) -> tuple[float, float]:
    """The span of both classes without their tails, and `reach` times that again on each side.

    Each class has its own quantiles, since a rare one is all in the tail of the whole.
    """
    classes = [each for each in (scores[truth], scores[~truth]) if len(each)]
    ends = [float(np.quantile(each, tail, method="higher")) for each in classes]
    ends += [float(np.quantile(each, 1 - tail, method="lower")) for each in classes]
    span = max(ends) - min(ends)
    if not span:  # Most scores are tied, so go by those that are not.
        gaps = np.abs(scores[scores != ends[0]] - ends[0])
        span = float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0.0
    return min(ends) - reach * span, max(ends) + reach * span


def _trimmed_ranges(truth: np.ndarray, scores: np.ndarray) -> Iterator[tuple[float, float]]:
    for tail, reach in ((0.1, 2.0), (0.5, 20.0)):
        low, high = usual_range(truth, scores, tail, reach)
        if scores.min() < low or scores.max() > high:
            yield low, high


def robust_fit(
    truth: np.ndarray,
    scores: np.ndarray,
    fit: Callable[[float, float], T],
    brier: Callable[[T], float],
) -> T:
    """`fit(low, high)` on all scores, unless a fit on the usual ones is clearly better for all.

    One far score can flatten a likelihood's fit, but adds at most 1 to the Brier score. Far scores
    that follow the same curve as the rest are no outliers, and stay.
    """
    whole = fit(-np.inf, np.inf)
    trimmed = min((fit(*ends) for ends in _trimmed_ranges(truth, scores)), key=brier, default=None)
    if trimmed is not None and not brier(trimmed) > _CLEARLY_BETTER * brier(whole):
        return trimmed
    return whole
