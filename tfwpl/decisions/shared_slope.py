"""Probabilities for many labels from few positives: one slope for all, and a shift for each."""

import numpy as np
from scipy import special

_SHIFT_VARIANCE = 4.0  # Around the labels' common shift. It steadies a label of few positives.
_LEAST_SLOPE, _MOST_SCORES = 1e-3, 4_000_000


def probabilities(logits: np.ndarray, softmax: bool) -> np.ndarray:
    return special.softmax(logits, axis=1) if softmax else special.expit(logits)


def fit_shared_slope(
    targets: np.ndarray, logits: np.ndarray, softmax: bool
) -> tuple[float, np.ndarray]:
    """The `slope` and `shifts` that make `probabilities(slope * logits + shifts)` likeliest."""
    from scipy import optimize

    if (stride := targets.size // _MOST_SCORES + 1) > 1:
        sample = np.random.default_rng(0).permutation(len(targets))[::stride]
        targets, logits = targets[sample], logits[sample]
    positives = targets.sum(axis=0)
    unit = float(logits.std()) or 1.0
    x, count = logits.astype(np.float64) / unit, len(targets)
    # As Platt's, the softened targets keep the slope finite where the classes separate.
    soft = (targets * count + (positives + 0.5) / (count + 1)) / (count + 1)
    if softmax:  # A row of a class that was left out says nothing about the others.
        x, soft = x[targets.any(axis=1)], soft[targets.any(axis=1)]
        soft /= soft.sum(axis=1, keepdims=True)
    # Centred where the positives are, the slope and the shifts hardly depend on each other.
    centre = float((x * soft).sum() / max(soft.sum(), 1e-9))

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, own = line[0] * (x - centre) + line[1:], line[1:] - line[1:].mean()
        totals = special.logsumexp(scaled, 1, keepdims=True) if softmax else np.logaddexp(0, scaled)
        errors = np.exp(scaled - totals) - soft
        value = totals.sum() - (soft * scaled).sum() + own @ own / (2 * _SHIFT_VARIANCE)
        return value, np.r_[(errors * (x - centre)).sum(), errors.sum(0) + own / _SHIFT_VARIANCE]

    start = np.r_[1.0, np.zeros(len(positives))]
    bounds = [(_LEAST_SLOPE, None), *[(None, None)] * len(positives)]
    options = {"maxiter": 100}
    line = optimize.minimize(cost, start, jac=True, bounds=bounds, options=options).x
    return float(line[0] / unit), line[1:] - line[0] * centre
