"""Choosing one class for each row, when some classes have a floor."""

from collections.abc import Iterator

import numpy as np

from tfwpl.decisions.deciding import Decisions, HeldOut
from tfwpl.decisions.refuted_floors import measure_floors


def chosen_classes(decisions: Decisions, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The column of each row's class. `sizes` say which classes are the rarer.

    A class with a floor gets the rows that its threshold flags. Of several, a recall floor goes
    first, the rarest class's before the others', and then the likeliest. A row that none flags gets
    the likeliest class that has no precision floor or, if all have one, the commonest. A budget
    acts as a precision floor does, and a cost of misses as a recall floor.
    """
    line, point = decisions.calibration, decisions.operating_point
    logits = scores * line.slope + line.intercept
    rules = [point.rule_of(label) for label in decisions.labels]
    is_capped = np.array([r.floors.precision is not None or bool(r.flag_share) for r in rules])
    has_recall = np.array([r.floors.recall is not None or bool(r.miss_cost) for r in rules])
    flagged = (scores >= np.array(decisions.thresholds, scores.dtype)) & (is_capped | has_recall)

    may_take_rest = ~is_capped if not is_capped.all() else sizes == sizes.max()
    chosen = np.where(may_take_rest, logits, -np.inf).argmax(axis=1)
    for claims, rank in ((flagged, logits), (flagged & has_recall, -sizes)):
        strongest = np.where(claims, rank, -np.inf).argmax(axis=1)
        chosen = np.where(claims.any(axis=1), strongest, chosen)
    return chosen


def floors_lost(decisions: Decisions, held_out: HeldOut, sizes: np.ndarray) -> Iterator[str]:
    """A message for each floor that is no longer kept once a row gets only one class."""
    chosen, point = chosen_classes(decisions, held_out.scores, sizes), decisions.operating_point
    for each in measure_floors(decisions, held_out, chosen[:, None] == np.arange(len(sizes))):
        share = each.value
        if point.confidence and each.label not in decisions.unshown:
            share = each.interval(point.confidence)[0]
        if share < each.floor - 1e-9:
            yield (
                f"With one class a text, {each}, which does not show {each.floor:g}. Name only the "
                f"classes that need the floor, as in min_{each.figure}={{NAME: {each.floor:g}}}, "
                "or lower it."
            )
