"""Fitting: the branches train epoch by epoch, until their blend's validation AP stops rising."""

import math
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from tfwpl.console import note
from tfwpl.data.corpus import Examples
from tfwpl.data.splits import Splits
from tfwpl.decisions.deciding import HeldOut
from tfwpl.descent import devices
from tfwpl.errors import InputError
from tfwpl.models.blend import Blend, choose_shares
from tfwpl.models.branch import Job
from tfwpl.models.table import BRANCHES
from tfwpl.training.checkpoints import Checkpoints
from tfwpl.training.fitted import TEXT, Fitted, Graph, Trained
from tfwpl.training.progress import Progress
from tfwpl.training.settings import Settings

# An epoch of a small data set is a few steps, so both limits also have a floor in steps.
_MOST_EPOCHS, _MOST_STEPS = 15, 600
_PATIENCE_STEPS = 100


def _check_trainable(splits: Splits, settings: Settings) -> None:
    if settings.one_label_at_a_time and len(splits.labels) > 1:
        raise InputError(
            f"Class recombination trains one label at a time, and there are {len(splits.labels)}. "
            "Choose one with --positive."
        )


def _graph(blend: Blend) -> Graph:
    model = blend.keras_model()
    return Graph(model, lambda texts: {"score": model(texts)}, [TEXT], [()])


class Trainer:
    """A run's branches, built and traced once. It can fit other labels and seeds on the same texts.

    A later fit changes the model of an earlier one, though not its scores.
    """

    def __init__(
        self,
        splits: Splits,
        settings: Settings,
        vector_file: Path | None = None,
        shared: dict[Hashable, Any] | None = None,
    ) -> None:
        """Trainers of the same texts that are given one `shared` dict encode them only once."""
        _check_trainable(splits, settings)
        self.settings = replace(settings, precision=devices.resolve_precision(settings.precision))
        self._strategy = devices.make_strategy(settings.strategy)
        self._exclusive = splits.exclusive and settings.softmax
        self._scratch: dict[Hashable, Any] = {}
        names, shared = settings.active_branches, self._scratch if shared is None else shared
        job = Job(splits, self.settings, self._strategy, vector_file, 1 / len(names), shared)
        self.branches = {name: BRANCHES[name](job, settings.options_of(name)) for name in names}
        reads_vectors = any("word vectors" in each.fingerprints for each in self.branches.values())
        self._vector_file = vector_file if reads_vectors else None
        self._notes = list(dict.fromkeys(n for each in self.branches.values() for n in each.notes))

    def fit(self, splits: Splits, seed: int, checkpoints: Checkpoints | None = None) -> Fitted:
        for message in self._notes:
            note(message)
        for branch in self.branches.values():
            branch.start(splits, seed)
        self._scratch.clear()  # It may hold word vectors as large as the model.
        settings = replace(self.settings, seed=seed).as_json()
        data = splits.describe()
        state = self._resume(checkpoints, {**settings, "data": data["fingerprint"]})
        self._train(splits, state, checkpoints)
        for name, branch in self.branches.items():
            branch.scorer.set_weights(state.best.pop(name))

        blend = Blend(self.branches, state.shares, self._exclusive)

        def held_out(part: Examples) -> HeldOut:
            logits = part.targets, blend.scores(part.texts), (False,) * len(splits.labels)
            return HeldOut(splits.labels, *logits, True, splits.exclusive, splits.other_label)

        return Fitted(
            lambda: _graph(blend),
            held_out(splits.validation),
            data,
            {**settings, "embeddings": self._vector_file and self._vector_file.name},
            [*splits.notes, *self._notes],
            Trained(blend, state, held_out(splits.test), splits.test),
        )

    def _resume(self, checkpoints: Checkpoints | None, identity: dict[str, Any]) -> Progress:
        if checkpoints is None:
            return Progress()
        for branch in self.branches.values():
            identity.update(branch.fingerprints)
        state = checkpoints.open(identity, self.branches)
        if len(set(devices.from_every_replica(self._strategy, len(state.history)))) > 1:
            raise InputError(
                "The workers see different checkpoints. To resume, they must share --out."
            )
        return state

    def _train(self, splits: Splits, state: Progress, checkpoints: Checkpoints | None) -> None:
        steps = math.ceil(len(splits.train) / self.settings.batch_size)
        epochs = self.settings.epochs or max(_MOST_EPOCHS, math.ceil(_MOST_STEPS / steps))
        patience = max(self.settings.patience, math.ceil(_PATIENCE_STEPS / steps))
        while len(state.history) < epochs and state.epochs_without_gain < patience:
            epoch = len(state.history) + 1
            done = [each for b in self.branches.values() if (each := b.train_epoch(epoch))]
            if not done:
                break
            loss, steps = float(np.mean([e.loss for e in done])), max(e.steps for e in done)
            shares, precision = self._validate(splits.validation)
            state.history.append(
                {"loss": loss, "validation_average_precision": precision, "steps": steps}
            )
            if state.best_epoch == epoch:
                state.best.clear()  # Before the new copy is made, not after.
                state.best.update(
                    {name: b.scorer.get_weights() for name, b in self.branches.items()}
                )
                state.shares = shares
            if checkpoints and devices.is_chief(self._strategy):
                checkpoints.save(self.branches, state)
            note(f"Epoch {epoch}/{epochs}: loss {loss:.4f}, validation AP {precision:.4f}")

    def _validate(self, validation: Examples) -> tuple[list[float], float]:
        logits = [branch.scores(validation.texts) for branch in self.branches.values()]
        if not np.isfinite(logits).all():
            raise InputError(
                "Training diverged: the scores are not finite. Lower the learning rate."
            )

        def precision(scores: np.ndarray) -> float:
            value = np.mean(list(map(average_precision_score, validation.targets.T, scores.T)))
            return devices.from_every_replica(self._strategy, float(value))[0]

        return choose_shares(logits, self._exclusive, precision)


def fit(
    splits: Splits,
    settings: Settings,
    vector_file: Path | None = None,
    checkpoints: Checkpoints | None = None,
) -> Fitted:
    """Train a model in memory. Nothing is written but the checkpoints, if any are asked for."""
    return Trainer(splits, settings, vector_file).fit(splits, settings.seed, checkpoints)
