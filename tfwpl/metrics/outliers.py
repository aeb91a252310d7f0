"""Telling a label's usual scores from its few extreme ones."""

import numpy as np

_TAIL = 0.1
_REACH = 2.0


def usual_range(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The span of both classes' middle 80%, and twice that again on each side.

    Each class has its own quantiles, since a rare one is all in the tail of the whole.
    """
    classes = [each for each in (scores[truth], scores[~truth]) if len(each)]
    ends = [
        float(np.quantile(each, share, method=inwards))
        for each in classes
        for share, inwards in ((_TAIL, "higher"), (1 - _TAIL, "lower"))
    ]
    reach = _REACH * (max(ends) - min(ends))
    if not reach:  # Most scores are tied, so go by those that are not.
        gaps = np.abs(scores[scores != ends[0]] - ends[0])
        reach = 10 * float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0.0
    return min(ends) - reach, max(ends) + reach
