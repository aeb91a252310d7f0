"""Choosing where to cut a model's scores."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfwpl.decisions.arrays import read_arrays
from tfwpl.decisions.candidate_thresholds import Cuts
from tfwpl.decisions.costs import savings
from tfwpl.decisions.floors import (
    cuts_that_keep,
    fewest_positives,
    highest_floor,
    positives_lacking,
)
from tfwpl.decisions.operating_point import BY_LABEL, Floors, OperatingPoint, Rule
from tfwpl.decisions.proportions import lower_bound, share_interval
from tfwpl.decisions.service_weights import service_weights
from tfwpl.errors import InputError, check_number

_RARE = 2  # A label is rare with under this many times the positives that a perfect model needs.


class Choice(NamedTuple):
    cut: int
    shown: bool  # It keeps the budget, and the floors with the confidence that was asked for.
    too_rare: bool = False  # They are kept as measured, on too few positives to show it.


def _shortfall(cuts: Cuts, floors: Floors, confidence: float | None) -> np.ndarray:
    shortfall = np.where(cuts.hits == 0, np.inf, 0.0)
    for figure, floor in floors.asked.items():
        hits, total = cuts.counts(figure)
        share = lower_bound(hits, total, confidence) if confidence else hits / total
        shortfall += np.maximum(floor - cuts.in_service(figure, share), 0)
    return shortfall


def _goal(cuts: Cuts, rule: Rule) -> np.ndarray:
    """What to make highest, among the cuts that keep the floors and the budget."""
    if rule.miss_cost:
        return savings(cuts, rule.miss_cost)
    if rule.flag_share:
        return cuts.flag_share
    if len(rule.floors.asked) == 1:
        return cuts.recall if rule.floors.recall is None else cuts.precision
    return cuts.f_beta(rule.beta)


def _expected_share(cuts: Cuts) -> np.ndarray:
    """A cut lies just above a negative, so new rows get about half of one's flags more."""
    return cuts.flag_share + cuts.negative_weight / cuts.flags_in_service[-1] / 2


def _within_budget(cuts: Cuts, rule: Rule) -> np.ndarray:
    return _expected_share(cuts) <= (rule.flag_share or np.inf)


def choose_cut(cuts: Cuts, rule: Rule) -> Choice:
    """The best cut that keeps the floors and the budget, or else the nearest within the budget."""
    goal, f_beta, affordable = _goal(cuts, rule), cuts.f_beta(rule.beta), _within_budget(cuts, rule)
    floors, confidence = rule.floors, rule.confidence

    def best(*first: np.ndarray) -> int:
        return int(np.lexsort((-np.arange(len(goal)), f_beta, goal, *first, affordable))[-1])

    if not affordable.any():
        return Choice(0, False)
    if not floors.asked:
        return Choice(best(), True)
    if (kept := cuts_that_keep(cuts, floors, confidence) & affordable).any():
        return Choice(best(kept), True)
    nearness = -_shortfall(cuts, floors, confidence)
    measured = cuts_that_keep(cuts, floors, None) & affordable
    if confidence and measured.any():
        needed = fewest_positives(floors, confidence)
        if cuts.positives / cuts.design_effect < _RARE * needed < np.inf:
            return Choice(best(nearness, measured), False, True)
    return Choice(best(nearness), False)


def _percent(share: Any) -> str:
    return f"{100 * float(share):.3g}%"


def describe_miss(cuts: Cuts, cut: int, rule: Rule) -> str:
    """Say how near the best cut comes, which floor could be shown, and what this one needs."""
    floors, confidence = rule.floors, rule.confidence
    asked = f"{floors} with confidence {confidence:g}" if confidence else str(floors)
    if not _within_budget(cuts, rule).any():
        return (
            f"No threshold flags as few as {_percent(rule.flag_share)} of the rows: the highest "
            f"may flag {_percent(_expected_share(cuts)[0])}. A smaller share needs more held-out "
            "rows."
        )
    if (kept := cuts_that_keep(cuts, floors, confidence)).any():
        return (
            f"No threshold reaches {asked} and flags at most {_percent(rule.flag_share)} of the "
            f"rows. The floor needs {_percent(_expected_share(cuts)[kept][0])}, and the budget "
            f"gives precision {cuts.precision[cut]:.3f} and recall {cuts.recall[cut]:.3f}."
        )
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


def describe_limits(cuts: Cuts, cut: int, rule: Rule) -> str:
    """Give the count and the interval of each figure that has a floor or a budget."""
    level, parts = rule.confidence or 0.95, []
    for figure in rule.floors.asked:
        hits, total = (each[cut] for each in cuts.counts(figure))
        low, high = cuts.in_service(figure, np.array(share_interval(hits, total, level)))
        count = f"{cuts.hits[cut]:,.0f} of {total * cuts.design_effect:,.0f}"
        if figure == "precision" and abs(cuts.negative_weight - 1) > 1e-6:
            count += f", or {cuts.precision[cut]:.3f} at the share of positives in service"
        parts.append(
            f"{figure} is {count}, with a {100 * level:g}% interval from {low:.3f} to {high:.3f}"
        )
    if rule.flag_share:
        low, high = map(_percent, cuts.flag_share_interval(cut, level))
        parts.append(
            f"it flags {_percent(cuts.flag_share[cut])} of the rows, with a {100 * level:g}% "
            f"interval from {low} to {high}"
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
    flag_share: float | None = None,
    miss_cost: float | None = None,
    base_rate: float | None = None,
    ignore_class: int | None = None,
) -> float | np.ndarray:
    """The best cut-off for `scores >= threshold`, out of every distinct one.

    That is the one with the highest F-beta; with `min_precision`, the highest recall that keeps
    it; with `min_recall`, the highest precision; with both, the highest F-beta that keeps both.
    With `confidence`, the rows must show that the floor holds, and not just meet it.
    If none does, it warns and returns the nearest. Give it validation data, not test data.

    With `flag_share` it flags as many rows as that share allows, and with `miss_cost` it has the
    lowest cost, if a miss costs so many false alarms. Either keeps any floors. All of this holds at
    `base_rate`, the share of positives in service. Labels that equal `ignore_class` are left out.

    Returns a float for one column of scores, and otherwise an array with one value a label.

    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0])
    1.5
    >>> best_threshold([0, 0, 1, 0, 1], [0.0, 1.0, 2.0, 3.0, 4.0], min_precision=0.9)
    3.5
    """
    point = OperatingPoint(beta, min_precision, min_recall, confidence, flag_share, miss_cost)
    for name in BY_LABEL:
        if isinstance(getattr(point, name), Mapping):
            raise InputError(f"`{name}` must be a finite number, since columns have no names.")
    rule = point.checked().rule_of("")
    if base_rate is not None:
        check_number("base_rate", base_rate, above=0, below=1)
    targets, scores = read_arrays(y_true, scores, ignore_class)
    thresholds, rates = [], {"": base_rate} if base_rate else {}
    for column in range(targets.shape[1]):
        weights = service_weights([""], targets[:, [column]], scores[:, [column]], rates)
        cuts = Cuts.of(targets[:, column], scores[:, column], weights=weights[:, 0])
        if not (choice := choose_cut(cuts, rule)).shown:
            warnings.warn(f"Column {column}: {describe_miss(cuts, choice.cut, rule)}", stacklevel=2)
        thresholds.append(cuts.threshold(choice.cut))
    return thresholds[0] if len(thresholds) == 1 else np.array(thresholds)
