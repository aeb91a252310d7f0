"""The head's first weights: logistic regression on the vectors of the untuned encoder."""

import numpy as np
from scipy import optimize, special

from tfwpl.models.encoder.reader import Reading

_STRENGTH = 16.0  # scikit-learn's C, for vectors of total variance 1.


def fit_head(
    vectors: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    softmax: bool,
    reading: Reading | None = None,
    offsets: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The kernel, the bias and the mean loss. A softmax has a class for "none", of logit 0.

    With a `reading`, the vectors are those of its passages.
    """
    centre, spread = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0).sum()) or 1.0
    # The constant is as large as a typical feature, which L-BFGS converges faster on.
    unit = 2 * vectors.shape[1] ** -0.5
    x = np.pad((vectors - centre) / spread, [(0, 0), (0, 1)], constant_values=unit)
    y, row_weights = targets.astype(np.float32), weights.astype(np.float32)[:, None]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        line = flat.reshape(x.shape[1], -1).astype(np.float32)
        logits = (reading.combined(x @ line) if reading else x @ line) + offsets
        if softmax:
            totals = np.logaddexp(0, special.logsumexp(logits, axis=1, keepdims=True))
        else:
            totals = np.logaddexp(0, logits)
        loss = np.sum(row_weights * totals, dtype=float)
        loss -= np.sum(row_weights * y * logits, dtype=float)
        errors = row_weights * (np.exp(logits - totals) - y)
        gradient = x.T @ (reading.shares * errors.repeat(reading.counts, 0) if reading else errors)
        gradient[:-1] += line[:-1] / _STRENGTH
        return loss + np.sum(line[:-1] ** 2) / (2 * _STRENGTH), gradient.ravel().astype(float)

    start = np.zeros((x.shape[1], y.shape[1]))
    others = (~targets.any(axis=1)).sum() if softmax else len(y) - y.sum(axis=0)
    start[-1] = np.log((y.sum(axis=0) + 0.5) / (others + 0.5)) / unit
    found = optimize.minimize(
        loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 60}
    )
    line = found.x.reshape(start.shape)
    kernel = line[:-1] / spread
    return kernel, unit * line[-1] - centre @ kernel, float(found.fun / len(y))
