"""How far a run has come."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Progress:
    history: list[dict[str, float]] = field(default_factory=list)  # One entry an epoch.
    # At the best epoch: each branch's scoring weights, and the blend's shares.
    best: dict[str, list[np.ndarray]] = field(default_factory=dict)
    shares: list[float] = field(default_factory=list)
    cascade: dict[str, Any] | None = None  # The fields of the blend's `Cascade`, once it is chosen.
    plans: dict[str, Any] = field(default_factory=dict)  # What each branch's `prepare` returned.
    # Where a run has several fits: those that are done, and the epochs done of the fit after them.
    fold: int = 0
    epoch: int = 0
    out_of_fold: list[np.ndarray] = field(default_factory=list)  # An epoch: (branch, row, label).
    # The "validation" and "test" rows' scores, from fits that later ones have replaced.
    held_out: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def _scores(self) -> list[float]:
        return [epoch["validation_average_precision"] for epoch in self.history]

    @property
    def best_epoch(self) -> int:
        """Counted from 1. Of equals, the last: small validation sets are often perfect early."""
        return len(self.history) - int(np.argmax(self._scores[::-1]))

    @property
    def epochs_without_gain(self) -> int:
        return len(self.history) - 1 - int(np.argmax(self._scores)) if self.history else 0

    @property
    def steps(self) -> int:
        return int(sum(epoch["steps"] for epoch in self.history))
