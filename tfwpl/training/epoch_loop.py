"""Taking a run's branches through their epochs together."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfwpl import devices
from tfwpl.data.partitions import group_numbers
from tfwpl.data.splits import Splits
from tfwpl.decisions.cascade import Cascade
from tfwpl.decisions.clear_gain import is_clear_gain
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.errors import InputError
from tfwpl.models.blend import Blend, choose_shares
from tfwpl.models.branch import Branch
from tfwpl.rows import Rows
from tfwpl.training.checkpoints import Checkpoints
from tfwpl.training.progress import Progress
from tfwpl.training.settings import Settings

# An epoch of a small data set is a few steps, so both limits also have a floor in steps.
# A batch of long texts counts as several, or the floors would cost without bound.
_MOST_EPOCHS, _MOST_STEPS = 15, 600
_PATIENCE_STEPS = 100


@dataclass
class EpochLoop:
    branches: Mapping[str, Branch]
    settings: Settings
    strategy: Any
    exclusive: bool
    state: Progress
    checkpoints: Checkpoints | None

    def start(self, splits: Splits) -> None:
        """Begin a fit, or take up the one that the checkpoint is in."""
        branches = self.branches.values()
        for branch in branches:
            branch.start(splits, self.settings.seed)
        if self.checkpoints and self.state.epoch:
            self.checkpoints.restore(self.branches)
        self._validation = splits.validation
        self._logits: dict[str, np.ndarray] = {}
        steps = math.ceil(len(splits.train) / self.settings.batch_size)
        steps = round(steps * max(branch.batch_cost for branch in branches))
        allowed = self.settings.epochs or max(
            _MOST_EPOCHS, math.ceil(_MOST_STEPS / steps), *(b.least_epochs for b in branches)
        )
        self.most_epochs = min(allowed, max(branch.most_epochs for branch in branches))
        self._patience = max(self.settings.patience, math.ceil(_PATIENCE_STEPS / steps))

    @property
    def blend(self) -> Blend:
        cascade = Cascade(**self.state.cascade) if self.state.cascade else None
        return Blend(self.branches, self.state.shares, self.exclusive, cascade)

    @property
    def may_gain(self) -> bool:
        needed = any(self.state.epoch < branch.least_epochs for branch in self.branches.values())
        patient = self.state.epochs_without_gain < self._patience
        return self.state.epoch < self.most_epochs and (needed or patient)

    def train_epoch(self) -> dict[str, float] | None:
        """Train one epoch, and return its loss and steps. None if every branch is done."""
        epochs = {name: b.train_epoch(self.state.epoch + 1) for name, b in self.branches.items()}
        done = {name: epoch for name, epoch in epochs.items() if epoch}
        if not done:
            return None
        self.state.epoch += 1
        self._logits = {name: logits for name, logits in self._logits.items() if name not in done}
        losses = [(each.loss, each.steps) for each in done.values() if each.loss is not None]
        descended = [loss for loss, steps in losses if steps > 1]
        return {
            "loss": float(np.mean(descended or [loss for loss, _ in losses] or 0)),
            "steps": max(epoch.steps for epoch in done.values()),
        }

    def validation_logits(self) -> np.ndarray:
        """`(branch, row, label)`. A branch that has not changed is not asked again."""
        for name in self.branches.keys() - self._logits.keys():
            self._logits[name] = self.branches[name].scores(self._validation)
        logits = np.array([self._logits[name] for name in self.branches])
        if not np.isfinite(logits).all():
            raise InputError(
                "Training diverged: the scores are not finite. Lower the learning rate."
            )
        return logits

    def best_blend(self, logits: np.ndarray, rows: Rows) -> tuple[list[float], float]:
        """The shares with the highest AP, and that AP. All workers go by the chief's figures."""
        targets = rows.targets

        def precision(scores: np.ndarray) -> float:
            value = macro_average_precision(targets, scores)
            return devices.from_every_replica(self.strategy, value)[0]

        def earns(before: np.ndarray, after: np.ndarray) -> bool:
            is_clear = is_clear_gain(targets, before, after, group_numbers(rows))
            return bool(devices.from_every_replica(self.strategy, is_clear)[0])

        reading = [branch.reads_features for branch in self.branches.values()]
        further = [branch.further_shares for branch in self.branches.values()]
        return choose_shares(list(logits), self.exclusive, precision, reading, earns, further)

    def back_to_best(self) -> None:
        """Put every branch back as it was at the best epoch."""
        for name, branch in self.branches.items():
            values = self.state.best.pop(name)
            for variable, value in zip(branch.scoring_variables, values, strict=True):
                variable.assign(value)
            if self.state.best_epoch < min(self.state.epoch, branch.most_epochs):
                self._logits.pop(name, None)

    def served_scores(self, logits: np.ndarray, rows: Rows) -> np.ndarray:
        """Choose the cascade on these held-out rows, and return their scores as it gives them."""
        cascade = self.blend.choose_cascade(list(logits), rows.targets)
        self.state.cascade = cascade._asdict() if cascade else None
        return self.blend.mix(list(logits))

    def save_if_due(self) -> None:
        """Save unless a large save was recent. A fold's epoch can take less time than a save."""
        if self.checkpoints and self.checkpoints.due:
            self.save()

    def save(self) -> None:
        if self.checkpoints and devices.is_chief(self.strategy):
            self.checkpoints.save(self.branches, self.state)
