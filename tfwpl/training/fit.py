"""Fitting: the branches train epoch by epoch, until their blend's validation AP stops rising."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from tfwpl import devices
from tfwpl.console import note
from tfwpl.data.splits import Splits
from tfwpl.decisions.deciding import HeldOut
from tfwpl.errors import InputError
from tfwpl.models.branch import Branch, BranchContext
from tfwpl.models.graph import Graph
from tfwpl.models.registry import BRANCHES
from tfwpl.rows import Rows
from tfwpl.rows.inputs import served_inputs
from tfwpl.training.checkpoints import Checkpoints
from tfwpl.training.epoch_loop import EpochLoop
from tfwpl.training.fitted import Fitted, TrainingDetails
from tfwpl.training.progress import Progress
from tfwpl.training.schedules import train_and_score
from tfwpl.training.settings import Settings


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
        public_texts: bool = False,
    ) -> None:
        """Trainers of the same texts that are given one `shared` dict encode them only once.

        Only a model of `public_texts` keeps its `rare_words` when it scores.
        """
        if settings.one_label_at_a_time and (count := len(splits.labels)) > 1:
            raise InputError(
                f"Class recombination trains one label at a time, and there are {count}. "
                "Choose one with --positive."
            )
        self.settings = replace(settings, precision=devices.resolve_precision(settings.precision))
        self._strategy = devices.make_strategy(settings.strategy)
        self._exclusive = splits.exclusive and settings.softmax
        self._scratch: dict[Hashable, Any] = {}
        names, shared = settings.branches, self._scratch if shared is None else shared
        self._vector_file = vector_file if settings.reads_vectors else None
        context = BranchContext(
            splits,
            self.settings,
            self._strategy,
            vector_file,
            1 / len(names),
            settings.epochs,
            devices.resolve_precision(settings.precision, dense=True),
            settings.folding,
            self._exclusive,
            shared,
            public_texts,
            has_rivals=len(names) > 1,
        )
        self.branches: dict[str, Branch] = {
            name: resolve_name(BRANCHES[name].path)(context, settings.options_of(name))
            for name in names
        }

    @devices.true_float32()
    def fit(self, splits: Splits, seed: int, checkpoints: Checkpoints | None = None) -> Fitted:
        settings, data = replace(self.settings, seed=seed), splits.describe()
        state = self._open(checkpoints, {**settings.as_json(), "data": data["fingerprint"]})
        for name, branch in self.branches.items():
            state.plans[name] = branch.prepare(state.plans.get(name))
        notes = list(dict.fromkeys(n for each in self.branches.values() for n in each.notes))
        for message in notes:
            note(message)
        run = EpochLoop(
            self.branches, settings, self._strategy, self._exclusive, state, checkpoints
        )
        # The scratch may hold word vectors as large as the model.
        scores, test_scores = train_and_score(run, splits, started=self._scratch.clear)
        rows = splits.train.take(splits.folded) if splits.folds else splits.validation
        blend, inputs = run.blend, served_inputs(splits.corpus.columns)
        for name in (name for name, weight in blend.weights.items() if not weight):
            note(f"The {name} branch added nothing on held-out rows, so the model leaves it out.")
        if cascade := blend.cascade:
            note(
                f"{cascade.share:.0%} of the held-out {splits.unit} reach the {blend.costly}. The "
                f"other branches settle the rest, which changes the AP by {-cascade.loss:+.4f}."
            )

        def held_out(part: Rows, scores: np.ndarray) -> HeldOut:
            logits = part.targets, scores, (False,) * len(splits.labels)
            return HeldOut(splits.labels, *logits, True, splits.exclusive, splits.other_label)

        validation_rows, validation = rows, held_out(rows, scores)
        if test_scores is not None:
            rows, scores = splits.test, test_scores
        return Fitted(
            lambda: Graph.of_blend(blend.keras_model(inputs), inputs),
            validation,
            data,
            {**settings.as_json(), "embeddings": self._vector_file and self._vector_file.name},
            [*splits.notes, *notes],
            TrainingDetails(blend, state, held_out(rows, scores), rows, splits, validation_rows),
        )

    def _open(self, checkpoints: Checkpoints | None, identity: dict[str, Any]) -> Progress:
        if checkpoints is None:
            return Progress()
        for branch in self.branches.values():
            identity.update(branch.fingerprints)
        state = checkpoints.open(identity)
        for place in (state.fold, state.epoch):
            if len(set(devices.from_every_replica(self._strategy, place))) > 1:
                raise InputError(
                    "The workers see different checkpoints. To resume, they must share --out."
                )
        return state


def fit(
    splits: Splits,
    settings: Settings,
    vector_file: Path | None = None,
    checkpoints: Checkpoints | None = None,
) -> Fitted:
    """Train a model in memory. Nothing is written but the checkpoints, if any are asked for."""
    return Trainer(splits, settings, vector_file).fit(splits, settings.seed, checkpoints)
