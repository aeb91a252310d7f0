"""Turning scores into probabilities, by Platt scaling."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfwpl.metrics.arrays import read_arrays, to_numpy

# The nearest that float32 gets to 0 and 1, for taking the log-odds of a saturated probability.
PROBABILITY_RANGE = (1e-37, 1.0 - 2.0**-24)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, *PROBABILITY_RANGE)
    return np.log(clipped) - np.log1p(-clipped)


@dataclass(frozen=True)
class Calibration:
    """`sigmoid(slope * x + intercept)`, with one slope and one intercept a label.

    `x` is the score, or its log-odds if `of_probabilities`. Call it on scores.
    """

    slope: tuple[float, ...]
    intercept: tuple[float, ...]
    of_probabilities: bool = False

    def __call__(self, scores: Any) -> np.ndarray:
        x = to_numpy(scores).astype(np.float64)
        logits = np.array(self.slope) * (_log_odds(x) if self.of_probabilities else x)
        return np.exp(-np.logaddexp(0.0, -(logits + np.array(self.intercept))))


def _platt(truth: np.ndarray, x: np.ndarray) -> tuple[float, float]:
    from sklearn.linear_model import LogisticRegression

    # Platt's softened targets keep the slope finite when the classes separate.
    positives, negatives = truth.sum(), (~truth).sum()
    soft = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = x.mean(), x.std() or 1.0
    fitted = LogisticRegression(C=1e8, tol=1e-9, max_iter=1000).fit(
        np.tile((x - centre) / spread, 2)[:, None],
        np.repeat([1, 0], len(x)),
        sample_weight=np.concatenate([soft, 1 - soft]),
    )
    slope = fitted.coef_.item() / spread
    if slope <= 0:  # Scores no better than chance must not be turned upside down.
        return 0.0, float(_log_odds(soft.mean()))
    return float(slope), float(fitted.intercept_.item() - slope * centre)


def calibrate(y_true: Any, scores: Any, *, from_logits: bool | None = None) -> Calibration:
    """Fit a map from scores to probabilities, on validation data. It keeps their order.

    Unless `from_logits` says otherwise, scores that all lie in [0, 1] are read as probabilities.

    >>> to_probability = calibrate([0, 0, 1, 1], [-2.0, -1.0, 1.0, 2.0])
    >>> to_probability([0.0]).round(3)
    array([0.5])
    """
    targets, scores = read_arrays(y_true, scores)
    x = scores.astype(np.float64)
    of_probabilities = (
        bool(x.min() >= 0 and x.max() <= 1) if from_logits is None else not from_logits
    )
    if of_probabilities:
        x = _log_odds(x)
    slope, intercept = zip(*map(_platt, targets.T, x.T), strict=True)
    return Calibration(slope, intercept, of_probabilities)
