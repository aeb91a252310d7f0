"""Choosing where to cut a model's scores."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from tfwpl.decisions.arrays import read_arrays
from tfwpl.decisions.candidate_thresholds import Cuts
from tfwpl.decisions.floors import (
    cuts_that_keep,
    fewest_positives,
    highest_floor,
    positives_lacking,
)
from tfwpl.decisions.operating_point import Floors, OperatingPoint
from tfwpl.decisions.proportions import lower_bound, share_interval
from tfwpl.errors import check_number

_RARE = 2  # A label is rare with under this many times the positives that a perfect model needs.


class Choice(NamedTuple):
    cut: int
    shown: bool  # The floors are kept, with the confidence that was asked for.
    too_rare: bool = False  # They are kept as measured, on too few positives to show it.


def _shortfall(cuts: Cuts, floors: Floors, confidence: float | None) -> np.ndarray:
    shortfall = np.where(cuts.hits == 0, np.inf, 0.0)
    for figure, floor in floors.asked.items():
        hits, total = cuts.counts(figure)
        share = lower_bound(hits, total, confidence) if confidence else hits / total
        shortfall += np.maximum(floor - cuts.in_service(figure, share), 0)
    return shortfall


def choose_cut(cuts: Cuts, beta: float, floors: Floors, confidence: float | None) -> Choice:
    """The best cut that keeps the floors, or else the nearest."""
    goal = f_beta = cuts.f_beta(beta)
    if len(floors.asked) == 1:
        goal = cuts.recall if floors.recall is None else cuts.precision

    def best(*first: np.ndarray) -> int:
        return int(np.lexsort((-np.arange(len(goal)), f_beta, goal, *first))[-1])

    if (kept := cuts_that_keep(cuts, floors, confidence)).any():
        return Choice(best(kept), True)
    nearness, measured = -_shortfall(cuts, floors, confidence), cuts_that_keep(cuts, floors, None)
    if confidence and measured.any():
        needed = fewest_positives(floors, confidence)
        if cuts.positives / cuts.design_effect < _RARE * needed < np.inf:
            return Choice(best(nearness, measured), False, True)
    return Choice(best(nearness), False)


def describe_miss(cuts: Cuts, cut: int, floors: Floors, confidence: float | None) -> str:
    """Say how near the best cut comes, which floor could be shown, and what this one needs."""
    asked = f"{floors} with confidence {confidence:g}" if confidence else str(floors)
    parts = [
        f"No threshold reaches {asked}. The nearest gives precision {cuts.precision[cut]:.3f} "
        f"and recall {cuts.recall[cut]:.3f}, on {cuts.positives:,.0f} positives."
    ]
    if confidence and cuts_that_keep(cuts, floors, None)[cut]:
        parts.append("That meets the floor as measured, but on too few rows to be sure.")
    for figure in floors.asked:
        if highest := highest_floor(cuts, floors, figure, confidence):
            parts.append(f"These rows can show {floors._replace(**{figure: highest})}.")
            break
    if confidence and max(floors.asked.values()) == 1:
        parts.append("No number of rows can show a floor of 1. Give --confidence 0 beside it.")
    elif confidence and (lacking := positives_lacking(cuts, floors, confidence)):
        parts.append(f"Showing {floors} needs roughly {lacking:,} more held-out positives.")
    elif confidence:
        parts.append("More positives would not show it, unless the model gets better from them.")
    return " ".join(parts)


def describe_floors(cuts: Cuts, cut: int, floors: Floors, confidence: float | None) -> str:
    """Give the count and the interval of each figure that has a floor."""
    level, parts = confidence or 0.95, []
    for figure in floors.asked:
        hits, total = (each[cut] for each in cuts.counts(figure))
        low, high = cuts.in_service(figure, np.array(share_interval(hits, total, level)))
        count = f"{cuts.hits[cut]:,.0f} of {total * cuts.design_effect:,.0f}"
        if figure == "precision" and abs(cuts.negative_weight - 1) > 1e-6:
            count += f", or {cuts.precision[cut]:.3f} at the share of positives in service"
        parts.append(
            f"{figure} is {count}, with a {100 * level:g}% interval from {low:.3f} to {high:.3f}"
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
    With `confidence`, the rows must show that the floor holds, and not just meet it.
    If none does, it warns and returns the nearest. Give it validation data, not test data.

    Returns a float for one column of scores, and otherwise an array with one value a label.

    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0])
    1.5
    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0], min_precision=0.9)
    3.5
    """
    floors = Floors(min_precision, min_recall)
    for figure, floor in floors.asked.items():  # Columns have no names for a floor to go by.
        check_number(f"min_{figure}", floor, at_least=0, at_most=1)
    OperatingPoint(beta, min_precision, min_recall, confidence).checked()
    targets, scores = read_arrays(y_true, scores)
    thresholds = []
    for column in range(targets.shape[1]):
        cuts = Cuts.of(targets[:, column], scores[:, column])
        choice = choose_cut(cuts, beta, floors, confidence)
        if not choice.shown:
            miss = describe_miss(cuts, choice.cut, floors, confidence)
            warnings.warn(f"Column {column}: {miss}", stacklevel=2)
        thresholds.append(cuts.threshold(choice.cut))
    return thresholds[0] if len(thresholds) == 1 else np.array(thresholds)
