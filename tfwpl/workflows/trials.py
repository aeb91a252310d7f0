"""Training a model only to measure it, as `compare` and `reproduce` do many times over."""

from typing import NamedTuple

import numpy as np

from tfwpl.console import verbosity
from tfwpl.data.splits import Splits
from tfwpl.training.fit import fit
from tfwpl.training.trainer import Trainer


class Trial(NamedTuple):
    validation_scores: np.ndarray
    test_scores: np.ndarray
    best_epoch: int
    epochs: int
    steps: int


def run_trial(trainer: Trainer, splits: Splits, columns: list[int], seed: int) -> Trial:
    with verbosity(False):
        targets = splits.train.targets[:, columns], splits.validation.targets[:, columns]
        state = fit(trainer, *targets, seed=seed)
    return Trial(
        trainer.score(trainer.encoding.validation),
        trainer.score(trainer.encoding.test),
        state.best_epoch,
        len(state.history),
        state.steps,
    )
