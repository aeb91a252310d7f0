"""Choosing where to cut a model's scores."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from tfwpl.decisions.arrays import read_arrays
from tfwpl.decisions.proportions import lower_bound, share_interval
from tfwpl.errors import InputError, check_number


class OperatingPoint(NamedTuple):
    """What the user wants of a threshold."""

    beta: float = 1.0
    min_precision: float | None = None
    min_recall: float | None = None
    confidence: float | None = None  # With it, a floor is for the lower end of an interval.

    @property
    def floors(self) -> dict[str, float]:
        asked = {"precision": self.min_precision, "recall": self.min_recall}
        return {name: value for name, value in asked.items() if value is not None}

    def checked(self, strict: bool = False) -> "OperatingPoint":
        check_number("beta", self.beta, above=0)
        for name, value in self.floors.items():
            check_number(f"min_{name}", value, at_least=0, at_most=1)
        if self.confidence is not None:
            check_number("confidence", self.confidence, at_least=0.5, below=1)
        if (strict or self.confidence) and not self.floors:
            name = "strict" if strict else "confidence"
            raise InputError(f"--{name} needs a floor: --min-precision or --min-recall.")
        return self


def search_threshold(
    truth: np.ndarray, scores: np.ndarray, point: OperatingPoint
) -> tuple[float, str | None]:
    """One label's threshold, and a message if no threshold gives what is asked."""
    cuts, group = np.unique(scores, return_inverse=True)
    hits = np.cumsum(np.bincount(group, truth)[::-1])[::-1]
    flagged = np.cumsum(np.bincount(group)[::-1])[::-1]
    precision, recall = hits / flagged, hits / hits[0]
    f_beta = hits / (point.beta**2 * hits[0] + flagged)

    goal = f_beta
    if len(point.floors) == 1:
        goal = recall if point.min_recall is None else precision
    shortfall = np.where(hits == 0, np.inf, 0.0)
    for name, floor in point.floors.items():
        total = flagged if name == "precision" else hits[0]
        share = lower_bound(hits, total, point.confidence) if point.confidence else hits / total
        shortfall += np.maximum(floor - share, 0)
    best = np.lexsort((f_beta, goal, -shortfall))[-1]

    # Halfway to the next score leaves the most room for new data, and for rounding.
    threshold = cuts[best]
    if best and (halfway := (cuts[best - 1 : best + 1] / 2).sum()) > cuts[best - 1]:
        threshold = halfway
    if not shortfall[best]:
        return float(threshold), None
    demands = " and ".join(f"{name} {value:g}" for name, value in point.floors.items() if value)
    demands += f" with confidence {point.confidence:g}" if point.confidence else ""
    return float(threshold), (
        f"No threshold reaches {demands}. The nearest gives precision "
        f"{precision[best]:.3f} and recall {recall[best]:.3f}."
    )


def describe_floors(truth: np.ndarray, flagged: np.ndarray, point: OperatingPoint) -> str:
    """How sure the figures that have a floor are."""
    hits, level, parts = (truth & flagged).sum(), point.confidence or 0.95, []
    for name in point.floors:
        total = (flagged if name == "precision" else truth).sum()
        low, high = share_interval(hits, total, level)
        parts.append(
            f"{name} is {hits:,} of {total:,}, with a {100 * level:g}% interval from {low:.3f} to "
            f"{high:.3f}"
        )
    return "; ".join(parts) + "."


def best_threshold(
    y_true: Any,
    scores: Any,
    *,
    beta: float = 1.0,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
) -> float | np.ndarray:
    """The best cut-off for `scores >= threshold`, out of every distinct one.

    That is the one with the highest F-beta; with `min_precision`, the highest recall that keeps
    it; with `min_recall`, the highest precision; with both, the highest F-beta that keeps both.
    With `confidence`, the lower end of that interval must keep the floor, not just the figure.
    If none does, it warns and returns the nearest. Give it validation data, not test data.

    Returns a float for one column of scores, and otherwise an array with one value a label.

    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0])
    1.5
    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0], min_precision=0.9)
    3.5
    """
    point = OperatingPoint(beta, min_precision, min_recall, confidence).checked()
    targets, scores = read_arrays(y_true, scores)
    thresholds = []
    for column in range(targets.shape[1]):
        threshold, complaint = search_threshold(targets[:, column], scores[:, column], point)
        if complaint:
            warnings.warn(f"Column {column}: {complaint}", stacklevel=2)
        thresholds.append(threshold)
    return thresholds[0] if len(thresholds) == 1 else np.array(thresholds)
