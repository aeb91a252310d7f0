"""Whether an addition to a model has earned its place on held-out rows."""

import numpy as np

from tfwpl.decisions.bootstrap import mean_of_labels, resampled_figures
from tfwpl.decisions.figures import macro_average_precision

_LEAST_GAIN, _STANDARD_ERRORS = 0.005, 1.3


def is_clear_gain(
    targets: np.ndarray, before: np.ndarray, after: np.ndarray, groups: np.ndarray | None = None
) -> bool:
    """Whether the AP rises by enough to matter, and by more than the choice of rows explains."""
    gain = macro_average_precision(targets, after) - macro_average_precision(targets, before)
    if gain < _LEAST_GAIN:
        return False
    old, new = (resampled_figures(targets, each, groups) for each in (before, after))
    gains = mean_of_labels(new["average_precision"] - old["average_precision"])
    return bool(gain > _STANDARD_ERRORS * np.nanstd(gains))
