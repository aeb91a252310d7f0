"""Checking thresholds that are already chosen against their floors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfwpl.decisions.candidate_thresholds import negative_weight
from tfwpl.decisions.deciding import Decisions, HeldOut
from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.grouped_rows import design_effect
from tfwpl.decisions.proportions import share_interval, with_odds_times

_REFUTED = 0.99  # The interval that must lie wholly under a floor.


class Measured(NamedTuple):
    label: str
    figure: str
    floor: float
    hits: int
    total: int
    design_effect: float
    negative_weight: float

    def interval(self, confidence: float) -> np.ndarray:
        """The figure's interval at the share of positives in service."""
        hits, total = self.hits / self.design_effect, self.total / self.design_effect
        ends = np.array(share_interval(hits, total, confidence))
        return ends if self.figure == "recall" else with_odds_times(ends, 1 / self.negative_weight)

    def __str__(self) -> str:
        return f"{self.label!r} has {self.figure} {self.hits:,} of {self.total:,}"


def measure_floors(decisions: Decisions, rows: HeldOut, flags: np.ndarray) -> Iterator[Measured]:
    for n in np.flatnonzero(has_both_classes(rows.targets)):
        label, truth, flagged = rows.labels[n], rows.targets[:, n], flags[:, n]
        for figure, floor in decisions.operating_point.floors_of(label).asked.items():
            counts = (truth & flagged).sum(), (truth if figure == "recall" else flagged).sum()
            effect = design_effect(truth, rows.scores[:, n], rows.groups)
            weight = negative_weight(truth, decisions.base_rates.get(label))
            yield Measured(label, figure, floor, *counts, effect, weight)


def refuted_floors(decisions: Decisions, test: HeldOut) -> Iterator[str]:
    """A message for each floor that the test rows clearly miss, if it had a confidence."""
    if decisions.operating_point.confidence:
        for each in measure_floors(decisions, test, test.scores >= decisions.thresholds):
            if each.interval(_REFUTED)[1] < each.floor:
                yield f"On the test rows, {each}, clearly under the floor of {each.floor:g}."
