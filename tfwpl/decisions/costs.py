"""What each cut saves, when a miss costs a given number of false alarms."""

import numpy as np

from tfwpl.decisions.calibration import calibrate_columns, look_like_probabilities
from tfwpl.decisions.candidate_thresholds import Cuts

# The counted cost is noisy near its lowest point, and the calibrated one can be biased there.
_CALIBRATED_PART = 0.5


def savings(cuts: Cuts, miss_cost: float) -> np.ndarray:
    """For each cut, how much less it costs than flagging nothing, in false alarms."""
    hits, rows = (np.diff(each, prepend=0) for each in (cuts.hits, cuts.flagged))
    scores, kind = np.tile(cuts.scores, 2)[:, None], (look_like_probabilities(cuts.scores),)
    truth, counts = np.arange(len(scores)) < len(hits), np.append(hits, rows - hits)
    has_rows = counts > 1e-9
    line = calibrate_columns(truth[has_rows, None], scores[has_rows], kind, counts[has_rows, None])
    hits += _CALIBRATED_PART * (rows * line(cuts.scores[:, None])[:, 0] - hits)
    return np.cumsum(miss_cost * hits - cuts.negative_weight * (rows - hits))
