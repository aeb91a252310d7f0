"""Intervals and tests for a proportion. The counts need not be whole numbers."""

from typing import Any

import numpy as np
from scipy import special


def share_interval(hits: Any, total: Any, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's exact two-sided interval, for numbers or arrays."""
    return lower_bound(hits, total, confidence), 1 - lower_bound(total - hits, total, confidence)


def lower_bound(hits: Any, total: Any, confidence: float) -> np.ndarray:
    bound = special.betaincinv(np.maximum(hits, 1e-9), total - hits + 1, (1 - confidence) / 2)
    return np.where(hits > 0, bound, 0.0)


def chance_of(hits: Any, total: Any, share: float) -> np.ndarray:
    """The chance of at least that many hits, if their true share were only `share`."""
    tail = special.betainc(np.maximum(hits, 1e-9), total - hits + 1, share)
    return np.where(hits > 0, tail, float(share > 0))


def with_odds_times(share: Any, factor: float) -> Any:
    return share * factor / (share * factor + 1 - share)
