"""How sure a counted share is."""

from typing import Any

import numpy as np
from scipy import special


def share_interval(hits: Any, total: Any, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's exact two-sided interval, for numbers or arrays."""
    return lower_bound(hits, total, confidence), 1 - lower_bound(total - hits, total, confidence)


def lower_bound(hits: Any, total: Any, confidence: float) -> np.ndarray:
    bound = special.betaincinv(np.maximum(hits, 1), total - hits + 1, (1 - confidence) / 2)
    return np.where(hits > 0, bound, 0.0)
