"""How doubtful each row's labels are, given scores from models that did not learn the row."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tfwpl.decisions.calibration import calibrate_columns
from tfwpl.decisions.temperature import scale_softmax


class Doubts(NamedTuple):
    odds: np.ndarray  # The log-odds of the suggested labels against the given ones.
    suggested: np.ndarray  # Like the targets.


def doubts(targets: np.ndarray, scores: np.ndarray, exclusive: bool) -> Doubts:
    """A row whose labels the model agrees with has negative odds: those of the runner-up."""
    if exclusive:
        known = targets.any(axis=1)
        slope, shifts = scale_softmax(targets[known], scores[known], np.ones(known.sum()))
        log_p = special.log_softmax(slope * scores + shifts, axis=1)
        others = special.logsumexp(np.where(targets, -np.inf, log_p), axis=1)
        # A class too rare to learn, such as a misspelt one, is doubted if another clearly fits.
        best = np.minimum(log_p.max(axis=1), -1e-9)
        odds = np.where(
            known, others - (log_p * targets).sum(axis=1), best - np.log(-np.expm1(best))
        )
        return Doubts(odds, log_p.argmax(axis=1)[:, None] == np.arange(targets.shape[1]))
    line = calibrate_columns(targets, scores, (False,) * scores.shape[1])
    logits = scores * line.slope + line.intercept
    return Doubts(np.where(targets, -logits, logits).max(axis=1), logits > 0)
