"""How doubtful each row's labels are, given scores from models that did not learn the row."""

import numpy as np
from scipy import special

from tfwpl.decisions.calibration import calibrate_columns
from tfwpl.decisions.temperature import scale_softmax


def doubts(targets: np.ndarray, scores: np.ndarray, exclusive: bool) -> tuple[np.ndarray, ...]:
    """Each row's log-odds that its labels are wrong, and the labels that the model suggests."""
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
        return odds, log_p.argmax(axis=1)[:, None] == np.arange(targets.shape[1])
    line = calibrate_columns(targets, scores, (False,) * scores.shape[1])
    logits = scores * line.slope + line.intercept
    return np.where(targets, -logits, logits).max(axis=1), logits > 0
