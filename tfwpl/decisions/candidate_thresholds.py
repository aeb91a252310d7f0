"""Every distinct place to cut one label's scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfwpl.decisions.grouped_rows import design_effect
from tfwpl.decisions.proportions import share_interval, with_odds_times
from tfwpl.decisions.service_weights import effective_counts


@dataclass(frozen=True)
class Cuts:
    """The counts at each distinct score, highest first. A cut flags its score and those above."""

    scores: np.ndarray
    hits: np.ndarray
    flagged: np.ndarray
    negative_weight: float = 1.0  # How many negatives in service each of these stands for.
    design_effect: float = 1.0

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        scores: np.ndarray,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Self:
        """`weights` are the label's `service_weights`."""
        counts, weight = effective_counts(truth, weights)
        known = ~np.isnan(scores)
        truth, scores, counts = truth[known], scores[known], counts[known]
        distinct, tie = np.unique(scores, return_inverse=True)
        hits, flagged = (np.cumsum(np.bincount(tie, each)[::-1]) for each in (truth, counts))
        effect = design_effect(truth, scores, None if groups is None else groups[known])
        return cls(distinct[::-1], hits, flagged, weight, effect)

    @property
    def positives(self) -> float:
        return float(self.hits[-1])

    @property
    def flags_in_service(self) -> np.ndarray:
        return self.hits + self.negative_weight * (self.flagged - self.hits)

    @property
    def precision(self) -> np.ndarray:
        """Each cut's precision at the share of positives in service."""
        return self.hits / np.maximum(self.flags_in_service, 1e-12)

    @property
    def flag_share(self) -> np.ndarray:
        return self.flags_in_service / self.flags_in_service[-1]

    def flag_share_interval(self, cut: int, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        counts = self.flags_in_service / max(self.negative_weight, 1) / self.design_effect
        return share_interval(counts[cut], counts[-1], confidence)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.positives

    def f_beta(self, beta: float) -> np.ndarray:
        """Each cut's F-beta, up to a constant factor."""
        return self.hits / (beta**2 * self.positives + self.flags_in_service)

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
