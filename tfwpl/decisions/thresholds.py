"""Choosing where to cut a model's scores."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from tfwpl.decisions.arrays import read_arrays
from tfwpl.errors import check_number


class OperatingPoint(NamedTuple):
    """What the user wants of a threshold."""

    beta: float = 1.0
    min_precision: float | None = None
    min_recall: float | None = None

    def checked(self) -> "OperatingPoint":
        check_number("beta", self.beta, above=0)
        for name in ("min_precision", "min_recall"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), at_least=0, at_most=1)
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
    if (point.min_precision is None) != (point.min_recall is None):
        goal = recall if point.min_recall is None else precision
    shortfall = np.maximum((point.min_precision or 0) - precision, 0)
    shortfall += np.maximum((point.min_recall or 0) - recall, 0)
    shortfall[hits == 0] = np.inf
    best = np.lexsort((f_beta, goal, -shortfall))[-1]

    # Halfway to the next score leaves the most room for new data, and for rounding.
    threshold = cuts[best]
    if best and (halfway := (cuts[best - 1 : best + 1] / 2).sum()) > cuts[best - 1]:
        threshold = halfway
    if not shortfall[best]:
        return float(threshold), None
    asked = {"precision": point.min_precision, "recall": point.min_recall}
    demands = " and ".join(f"{name} {value:g}" for name, value in asked.items() if value)
    return float(threshold), (
        f"No threshold reaches {demands}. The nearest gives precision "
        f"{precision[best]:.3f} and recall {recall[best]:.3f}."
    )


def best_threshold(
    y_true: Any,
    scores: Any,
    *,
    beta: float = 1.0,
    min_precision: float | None = None,
    min_recall: float | None = None,
) -> float | np.ndarray:
    """The best cut-off for `scores >= threshold`, out of every distinct one.

    That is the one with the highest F-beta; with `min_precision`, the highest recall that keeps
    it; with `min_recall`, the highest precision; with both, the highest F-beta that keeps both.
    If none does, it warns and returns the nearest. Give it validation data, not test data.

    Returns a float for one column of scores, and otherwise an array with one value a label.

    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0])
    1.5
    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0], min_precision=0.9)
    3.5
    """
    point = OperatingPoint(beta, min_precision, min_recall).checked()
    targets, scores = read_arrays(y_true, scores)
    thresholds = []
    for column in range(targets.shape[1]):
        threshold, complaint = search_threshold(targets[:, column], scores[:, column], point)
        if complaint:
            warnings.warn(f"Column {column}: {complaint}", stacklevel=2)
        thresholds.append(threshold)
    return thresholds[0] if len(thresholds) == 1 else np.array(thresholds)
