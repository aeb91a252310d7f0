"""Every distinct place to cut one label's scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfwpl.decisions.grouped_rows import design_effect
from tfwpl.decisions.proportions import with_odds_times


def negative_weight(truth: np.ndarray, base_rate: float | None) -> float:
    """How many negatives in service each of these rows' negatives stands for."""
    if base_rate is None:
        return 1.0
    return float(truth.sum() / (~truth).sum() * (1 - base_rate) / base_rate)


@dataclass(frozen=True)
class Cuts:
    """The counts at each distinct score, highest first. A cut flags its score and those above."""

    scores: np.ndarray
    hits: np.ndarray
    flagged: np.ndarray
    negative_weight: float = 1.0
    design_effect: float = 1.0

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        scores: np.ndarray,
        groups: np.ndarray | None = None,
        base_rate: float | None = None,
    ) -> Self:
        distinct, tie = np.unique(scores, return_inverse=True)
        hits, flagged = (np.cumsum(np.bincount(tie, each)[::-1]) for each in (truth, None))
        weight, effect = negative_weight(truth, base_rate), design_effect(truth, scores, groups)
        return cls(distinct[::-1], hits, flagged, weight, effect)

    @property
    def positives(self) -> float:
        return float(self.hits[-1])

    @property
    def precision(self) -> np.ndarray:
        """Each cut's precision at the share of positives in service."""
        return self.hits / (self.hits + self.negative_weight * (self.flagged - self.hits))

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.positives

    def f_beta(self, beta: float) -> np.ndarray:
        """Each cut's F-beta, up to a constant factor."""
        alarms = self.negative_weight * (self.flagged - self.hits)
        return self.hits / (beta**2 * self.positives + self.hits + alarms)

    def counts(self, figure: str) -> tuple[np.ndarray, np.ndarray]:
        """The figure's numerator and denominator, scaled down to independent rows."""
        total = self.flagged if figure == "precision" else np.full(len(self.hits), self.positives)
        return self.hits / self.design_effect, total / self.design_effect

    def on_these_rows(self, figure: str, value: float) -> float:
        """The figure that these rows must have, for it to be `value` in service."""
        is_same = figure == "recall" or self.negative_weight == 1
        return value if is_same else with_odds_times(value, self.negative_weight)

    def in_service(self, figure: str, value: np.ndarray) -> np.ndarray:
        return value if figure == "recall" else with_odds_times(value, 1 / self.negative_weight)

    def threshold(self, cut: int) -> float:
        """Halfway to the next score, which leaves the most room for new data and for rounding."""
        pair = self.scores[cut : cut + 2]
        halfway = (pair / 2).sum()
        return float(halfway if len(pair) == 2 and halfway > pair[1] else pair[0])
