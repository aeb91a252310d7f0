"""Calibrating a softmax, with one scale for all classes and a shift for each."""

import numpy as np

from tfwpl.metrics.outliers import usual_range

_SHIFT_VARIANCE = 25.0  # A weak prior, for the classes that have no row to go by.


def scale_softmax(
    targets: np.ndarray, logits: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The `slope` and `shifts` that make `softmax(slope * logits + shifts)` likeliest."""
    from scipy import optimize, special

    centre = np.median(logits, axis=0)
    logits = logits - centre
    spans = np.ptp(logits, axis=1)
    is_commonest = targets[:, targets.sum(axis=0).argmax()]
    kept = spans <= usual_range(is_commonest, spans)[1]
    unit = float(np.median(spans[kept])) or 1.0
    logits, weights = logits[kept] / unit, weights[kept] / weights[kept].mean()
    doubt = 1 / (len(logits) + 2)  # As Platt's, it keeps the slope finite.
    soft = targets[kept] * (1 - doubt) + doubt / targets.shape[1]

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shifts = parameters[0], parameters[1:]
        log_p = special.log_softmax(slope * logits + shifts, axis=1)
        error = (np.exp(log_p) - soft) * weights[:, None]
        value = -weights @ (soft * log_p).sum(axis=1) + shifts @ shifts / (2 * _SHIFT_VARIANCE)
        return value, np.r_[(error * logits).sum(), error.sum(axis=0) + shifts / _SHIFT_VARIANCE]

    start = np.r_[1.0, np.zeros(targets.shape[1])]
    bounds = [(0, None), *[(None, None)] * targets.shape[1]]
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[0] / unit, found[1:] - found[0] / unit * centre
