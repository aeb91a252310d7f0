"""Turning scores into probabilities, by Platt scaling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from tfwpl.arrays import to_numpy
from tfwpl.decisions.arrays import read_arrays
from tfwpl.decisions.outliers import robust_fit

# The nearest that float32 gets to 0 and 1, for taking the log-odds of a saturated probability.
PROBABILITY_RANGE = (1e-37, 1.0 - 2.0**-24)
_MOST_STEPS = 100


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, *PROBABILITY_RANGE)
    return np.log(clipped) - np.log1p(-clipped)


@dataclass(frozen=True)
class Calibration:
    """`sigmoid(slope * x + intercept)`, with one slope and one intercept a label.

    `x` is the score, or its log-odds if `of_probabilities`, which may be one flag a label. Call it
    on scores.
    """

    slope: tuple[float, ...]
    intercept: tuple[float, ...]
    of_probabilities: bool | tuple[bool, ...] = False

    def __call__(self, scores: Any) -> np.ndarray:
        return special.expit(self.log_odds(scores))

    def log_odds(self, scores: Any) -> np.ndarray:
        x = to_numpy(scores).astype(np.float64)
        logits = np.array(self.slope) * np.where(self.of_probabilities, _log_odds(x), x)
        return logits + np.array(self.intercept)

    def of_label(self, column: int) -> "Calibration":
        flag = bool(np.broadcast_to(self.of_probabilities, len(self.slope))[column])
        return Calibration((self.slope[column],), (self.intercept[column],), flag)


def platt(y: np.ndarray, x: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """The slope and the intercept for one label. `y` may be soft."""
    y, w = y.astype(np.float64), np.ones(len(x)) if weights is None else weights

    def fit(low: float, high: float) -> tuple[float, float]:
        kept = (x >= low) & (x <= high)
        return _likeliest_line(y[kept], x[kept], w[kept] / w[kept].mean())

    return robust_fit(
        y > 0.5, x, fit, lambda line: w @ (special.expit(line[0] * x + line[1]) - y) ** 2
    )


def _likeliest_line(y: np.ndarray, x: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    # Platt's softened targets keep the slope finite when the classes separate.
    positives, negatives = weights @ y, weights @ (1 - y)
    soft = y * (positives + 1) / (positives + 2) + (1 - y) / (negatives + 2)
    centre, spread = x.mean(), x.std() or 1.0
    base_rate = _log_odds(np.average(soft, weights=weights))
    features, line = np.stack([(x - centre) / spread, np.ones(len(x))]), np.array([0.0, base_rate])

    def cost(line: np.ndarray) -> float:
        return weights @ (np.logaddexp(0, logits := line @ features) - soft * logits)

    # Newton's method. On two numbers, scikit-learn's checks would take ten times as long.
    lowest = cost(line)
    for _ in range(_MOST_STEPS):
        p = special.expit(line @ features)
        gradient = features @ (weights * (p - soft))
        curve = (features * (weights * p * (1 - p))) @ features.T + 1e-9 * np.eye(2)
        step = np.linalg.solve(curve, gradient)
        if not gradient @ step > 1e-11 * lowest:
            break
        while (tried := cost(line - step)) > lowest:
            step /= 2
        line, lowest = line - step, tried
    if line[0] <= 0:  # Scores no better than chance must not be turned upside down.
        return 0.0, float(base_rate)
    return float(line[0] / spread), float(line[1] - line[0] / spread * centre)


def look_like_probabilities(scores: np.ndarray) -> bool:
    return bool(np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1)


def calibrate_columns(
    targets: np.ndarray,
    scores: np.ndarray,
    of_probabilities: tuple[bool, ...],
    weights: np.ndarray | None = None,
) -> Calibration:
    """A score of NaN is left out."""
    x = scores.astype(np.float64)
    x = np.where(of_probabilities, _log_odds(x), x)
    columns = zip(targets.T, x.T, (np.ones_like(x) if weights is None else weights).T, strict=True)
    lines = (platt(*(each[~np.isnan(column[1])] for each in column)) for column in columns)
    slope, intercept = zip(*lines, strict=True)
    is_mixed = len(set(of_probabilities)) > 1
    return Calibration(slope, intercept, of_probabilities if is_mixed else of_probabilities[0])


def calibrate(
    y_true: Any, scores: Any, *, from_logits: bool | None = None, ignore_class: int | None = None
) -> Calibration:
    """Fit a map from scores to probabilities, on validation data. It keeps their order.

    Unless `from_logits` says otherwise, scores that all lie in [0, 1] are read as probabilities.
    A few extreme scores do not sway the fit. Labels that equal `ignore_class` are left out.

    >>> to_probability = calibrate([0, 0, 1, 1], [-2.0, -1.0, 1.0, 2.0])
    >>> to_probability([0.0]).round(3)
    array([0.5])
    """
    targets, scores = read_arrays(y_true, scores, ignore_class)
    if (labels := to_numpy(y_true)).size == targets.size:  # Soft labels count as they are.
        targets = labels.reshape(targets.shape).astype(np.float64).clip(0, 1)
    of_probabilities = look_like_probabilities(scores) if from_logits is None else not from_logits
    return calibrate_columns(targets, scores, (of_probabilities,) * scores.shape[1])
