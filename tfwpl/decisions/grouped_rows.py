"""How much information is lost when rows come in groups that behave alike."""

import numpy as np


def placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` that it outranks. A tie counts half."""
    ordered = np.sort(others)
    below, not_above = (np.searchsorted(ordered, scores, side) for side in ("left", "right"))
    return (below + not_above) / (2 * max(len(ordered), 1))


def _inflation(values: np.ndarray, groups: np.ndarray) -> float:
    residuals = values - values.mean()
    if not (alone := residuals @ residuals) > 1e-12:
        return 1.0
    together = np.bincount(groups, residuals)
    return float(together @ together / alone)


def design_effect(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray | None) -> float:
    """How many of one label's rows are worth one independent row: 1 or more, after Kish."""
    if groups is None or truth.all() or not truth.any() or np.bincount(groups).max() == 1:
        return 1.0
    positives, negatives = scores[truth], scores[~truth]
    return max(
        1.0,
        _inflation(placements(positives, positives), groups[truth]),
        _inflation(placements(negatives, positives), groups[~truth]),
    )
