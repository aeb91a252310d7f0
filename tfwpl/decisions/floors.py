"""Testing which cuts keep a floor, with a correction for trying many of them."""

import math
from dataclasses import replace

import numpy as np

from tfwpl.decisions.candidate_thresholds import Cuts
from tfwpl.decisions.operating_point import Floors
from tfwpl.decisions.proportions import chance_of

_START_RATIO, _MOST_STARTS = 2.0, 5
_DEEPEST_START = 0.7  # Of the positives, since a high floor is kept only short of full recall.
_ROUNDING = 1e-12


def _level(confidence: float) -> float:
    """The chance of passing a floor that does not hold: one tail of the two-sided interval."""
    return (1 - confidence) / 2


def _fewest_rows(floor: float, level: float) -> float:
    return math.inf if floor >= 1 else math.log(level) / math.log(floor) if floor > 0 else 0.0


def fewest_positives(floors: Floors, confidence: float) -> float:
    """How many positives a perfect model needs to show the floors."""
    return max(_fewest_rows(floor, _level(confidence)) for floor in floors.asked.values())


def _starts(floor: float, level: float, positives: float) -> list[float]:
    """The numbers of flagged rows at which each run of tests begins. No score affects them."""
    last = _DEEPEST_START * positives
    for count in range(_MOST_STARTS, 1, -1):
        first = _fewest_rows(floor, level / count)
        if last >= first * _START_RATIO ** (count - 1.5):
            return list(np.geomspace(first, last, count))
    return [_fewest_rows(floor, level)]


def _precision_shown(hits: np.ndarray, total: np.ndarray, floor: float, level: float) -> np.ndarray:
    """Cuts are tested from the top down, and a run of tests stops at its first failure.

    One run would end at a single wrong label near the top, so several share the level. A run that
    reaches the next one's start hands its share on. That is Wiens's fallback procedure.
    """
    starts = np.searchsorted(total, np.array(_starts(floor, level, hits[-1])) - _ROUNDING)
    chance, meets = np.ones(len(hits)), hits >= floor * total
    chance[meets] = chance_of(hits[meets], total[meets], floor)
    shown, handed_on = np.zeros(len(hits), bool), 0.0
    for start, end in zip(starts, [*starts[1:], len(hits)], strict=True):
        share = handed_on + level / len(starts)
        shown[start:end] = np.logical_and.accumulate(chance[start:end] <= share + _ROUNDING)
        handed_on = share if shown[start:end].all() else 0.0
    return shown


def cuts_that_keep(cuts: Cuts, floors: Floors, confidence: float | None) -> np.ndarray:
    """For each cut, whether it is shown to keep the floors. Without `confidence`, as measured."""
    kept = cuts.hits > 0
    for figure, value in floors.asked.items():
        (hits, total), floor = cuts.counts(figure), cuts.on_these_rows(figure, value)
        if not (confidence and floor):
            kept &= hits / total >= floor - _ROUNDING
        elif floor >= 1:
            kept[:] = False
        elif figure == "precision":
            kept &= _precision_shown(hits, total, floor, _level(confidence))
        else:  # Recall only grows down the cuts, so one test a cut is such a run already.
            kept &= chance_of(hits, total, floor) <= _level(confidence)
    return kept


def highest_floor(cuts: Cuts, floors: Floors, figure: str, confidence: float | None) -> float:
    """About the highest floor on `figure`, in hundredths, that these rows can show; or 0."""
    shown, missed = 0, math.ceil(100 * floors.asked[figure])
    while missed - shown > 1:
        middle = (shown + missed) // 2
        if cuts_that_keep(cuts, floors._replace(**{figure: middle / 100}), confidence).any():
            shown = middle
        else:
            missed = middle
    return shown / 100


def positives_lacking(cuts: Cuts, floors: Floors, confidence: float) -> int | None:
    """Roughly how many more positives like these would show the floors. None if no number would."""
    is_met = cuts_that_keep(cuts, floors, None).any()
    for times in np.geomspace(1.2, 1000, 72) if is_met else ():
        more = replace(cuts, design_effect=cuts.design_effect / times)
        if cuts_that_keep(more, floors, confidence).any():
            return math.ceil(float(f"{(times - 1) * cuts.positives:.2g}"))
    return None
