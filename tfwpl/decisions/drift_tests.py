"""Whether two samples differ by more than chance, and by enough to matter."""

import numpy as np
from scipy import stats

LEVEL = 0.005  # For each sign of drift, shared among its labels, words or columns.
LEAST_DISTANCE = 0.1  # Less is not worth an alarm.


def distance(
    before: np.ndarray, now: np.ndarray, level: float, slack: float = 0.0
) -> tuple[float, bool]:
    """The largest gap between the samples' cumulative shares, and whether it is beyond chance.

    That is Kolmogorov and Smirnov's test, of a gap above `slack`.
    """
    gap = float(stats.ks_2samp(before, now, method="asymp").statistic)
    size = len(before) * len(now) / (len(before) + len(now))
    return gap, bool(stats.kstwobign.sf(max(gap - slack, 0) * size**0.5) < level)


def surprise(before: np.ndarray, rows_before: int, now: np.ndarray, rows_now: int) -> np.ndarray:
    """Fisher's exact p-value for counts as high as `now`, if both samples had one source."""
    # Many counts repeat, and the tail is slow to sum.
    pairs, place = np.unique(np.stack([before, now]), axis=1, return_inverse=True)
    tails = stats.hypergeom.sf(pairs[1] - 1, rows_before + rows_now, pairs.sum(axis=0), rows_now)
    return tails[place.ravel()]
