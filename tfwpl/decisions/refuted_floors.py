"""Checking thresholds that are already chosen against their floors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfwpl.decisions.deciding import Decisions, HeldOut
from tfwpl.decisions.grouped_rows import design_effect
from tfwpl.decisions.proportions import share_interval, with_odds_times
from tfwpl.decisions.service_weights import effective_counts

_REFUTED = 0.99  # The interval that must lie wholly under a floor.


class Measured(NamedTuple):
    label: str
    figure: str
    floor: float
    hits: float
    total: float
    design_effect: float
    negative_weight: float

    def interval(self, confidence: float) -> np.ndarray:
        """The figure's interval at the share of positives in service."""
        hits, total = self.hits / self.design_effect, self.total / self.design_effect
        ends = np.array(share_interval(hits, total, confidence))
        return ends if self.figure == "recall" else with_odds_times(ends, 1 / self.negative_weight)

    @property
    def value(self) -> float:
        share = self.hits / (self.total or 1)
        return (
            share if self.figure == "recall" else with_odds_times(share, 1 / self.negative_weight)
        )

    def __str__(self) -> str:
        return f"{self.label!r} has {self.figure} {self.hits:,.0f} of {self.total:,.0f}"


def measure_floors(decisions: Decisions, rows: HeldOut, flags: np.ndarray) -> Iterator[Measured]:
    weights = rows.weights(decisions.base_rates)
    for n in np.flatnonzero(rows.usable):
        label, truth, flagged = rows.labels[n], rows.targets[:, n], flags[:, n]
        for figure, floor in decisions.operating_point.floors_of(label).asked.items():
            counts, unit = effective_counts(truth, weights[:, n])
            total = counts[truth if figure == "recall" else flagged].sum()
            effect = design_effect(truth, rows.scores[:, n], rows.groups)
            yield Measured(label, figure, floor, (truth & flagged).sum(), total, effect, unit)


def refuted_floors(decisions: Decisions, test: HeldOut) -> Iterator[str]:
    """A message for each floor that the test rows clearly miss, if it had a confidence."""
    if decisions.operating_point.confidence:
        for each in measure_floors(decisions, test, test.scores >= decisions.thresholds):
            if each.interval(_REFUTED)[1] < each.floor:
                yield f"On the test rows, {each}, clearly under the floor of {each.floor:g}."
