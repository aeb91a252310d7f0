"""How far a run has come."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Progress:
    history: list[dict[str, float]] = field(default_factory=list)  # One entry an epoch.
    # At the best epoch: each branch's scoring weights, and the blend's shares.
    best: dict[str, list[np.ndarray]] = field(default_factory=dict)
    shares: list[float] = field(default_factory=list)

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
