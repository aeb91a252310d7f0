"""Weights that make held-out rows stand for those in service, where positives may be rarer."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfwpl.decisions.figures import has_both_classes

_MOST_ROUNDS, _CLOSE_ENOUGH, _LIGHTEST = 30, 1e-9, 1e-9


def _odds(share: float) -> float:
    return share / (1 - share)


def row_weights(
    labels: Sequence[str], targets: np.ndarray, base_rates: Mapping[str, float]
) -> np.ndarray:
    """One weight a row, with a mean of 1, under which each label has its base rate.

    The labels are fitted in turn until they agree, which surveys call raking.
    """
    weights = np.ones(len(targets))
    usable = np.flatnonzero(has_both_classes(targets)).tolist()
    wanted = [
        (np.flatnonzero(targets[:, n]), base_rates[labels[n]])
        for n in usable
        if labels[n] in base_rates
    ]
    for _ in range(_MOST_ROUNDS):
        total, furthest = weights.sum(), 0.0
        for rows, rate in wanted:
            own = weights[rows].sum()
            factor = _odds(rate) * max(total - own, _LIGHTEST) / own
            weights[rows] *= factor
            total, furthest = total + own * (factor - 1), max(furthest, abs(factor - 1))
        weights = np.maximum(weights / weights.mean(), _LIGHTEST)
        if furthest < _CLOSE_ENOUGH:
            break
    return weights


def service_weights(
    labels: Sequence[str], targets: np.ndarray, scores: np.ndarray, base_rates: Mapping[str, float]
) -> np.ndarray:
    """`(rows, labels)`: 1 for a positive, and for a negative how many it stands for in service.

    One label's rate also sets how many of another's negatives are of that kind. A score of NaN
    marks a cell whose label is not known, and that has the weight 0.
    """
    is_known = ~np.isnan(scores)
    if not base_rates:
        return is_known.astype(np.float32)
    rows, weights = row_weights(labels, targets, base_rates), is_known.astype(np.float64)
    for n, label in enumerate(labels):
        truth, negatives = targets[:, n], ~targets[:, n] & is_known[:, n]
        if truth.any() and negatives.any():
            total = rows[negatives].sum()
            odds = _odds(base_rates[label]) if label in base_rates else rows[truth].sum() / total
            weights[negatives, n] = rows[negatives] * truth.sum() / odds / total
    return weights


def effective_counts(truth: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, float]:
    """What each row counts for in a test or an interval, and the weight of a whole negative.

    Negatives of equal weight count 1 each. Unequal ones tell less, as Kish's sample size says.
    """
    weights = np.ones(len(truth)) if weights is None else weights.astype(np.float64)
    negatives = weights[~truth]
    unit = float(negatives @ negatives / negatives.sum()) if negatives.any() else 1.0
    return np.where(truth, weights, weights / unit).round(9), round(unit, 9)
