"""Calibrating a softmax, with one scale for all classes and a shift for each."""

import numpy as np
from scipy import special

from tfwpl.decisions.outliers import robust_fit

_SHIFT_VARIANCE = 25.0  # A weak prior, for the classes that have no row to go by.


def scale_softmax(
    targets: np.ndarray, logits: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The `slope` and `shifts` that make `softmax(slope * logits + shifts)` likeliest."""
    centre = np.median(logits, axis=0)
    centred = logits - centre
    spans = np.ptp(centred, axis=1)

    def fit(_: float, widest: float) -> tuple[float, np.ndarray]:
        kept = spans <= widest
        unit = float(np.median(spans[kept])) or 1.0
        slope, shifts = _likeliest(targets[kept], centred[kept] / unit, weights[kept])
        return slope / unit, shifts - slope / unit * centre

    def brier(found: tuple[float, np.ndarray]) -> float:
        errors = special.softmax(found[0] * logits + found[1], axis=1) - targets
        return weights @ (errors**2).sum(axis=1)

    return robust_fit(targets[:, targets.sum(axis=0).argmax()] > 0.5, spans, fit, brier)


def _likeliest(
    targets: np.ndarray, logits: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    from scipy import optimize

    weights = weights / weights.mean()
    doubt = 1 / (len(logits) + 2)  # As Platt's, it keeps the slope finite.
    soft = targets * (1 - doubt) + doubt / targets.shape[1]

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shifts = parameters[0], parameters[1:]
        log_p = special.log_softmax(slope * logits + shifts, axis=1)
        error = (np.exp(log_p) - soft) * weights[:, None]
        value = -weights @ (soft * log_p).sum(axis=1) + shifts @ shifts / (2 * _SHIFT_VARIANCE)
        return value, np.r_[(error * logits).sum(), error.sum(axis=0) + shifts / _SHIFT_VARIANCE]

    start = np.r_[1.0, np.zeros(targets.shape[1])]
    bounds = [(0, None), *[(None, None)] * targets.shape[1]]
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[0], found[1:]
