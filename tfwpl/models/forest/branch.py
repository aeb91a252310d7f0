"""The forest as a branch. No checkpoint holds it, since its seed grows it again in seconds."""

from functools import cached_property
from typing import Any

import keras
import numpy as np

from tfwpl.data.splits import Splits
from tfwpl.models.branch import Branch, BranchContext, Epoch
from tfwpl.models.columns.matrix import ColumnMatrix, in_calls
from tfwpl.models.forest.growing import grow
from tfwpl.models.forest.model import Forest
from tfwpl.models.options import ForestOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows


class ForestBranch(Branch):
    most_epochs = 1
    reads_features = True
    variables = scoring_variables = ()

    def __init__(self, context: BranchContext, options: ForestOptions) -> None:
        self._trees, self._matrix = options.trees, ColumnMatrix.of(context)

    def start(self, splits: Splits, seed: int) -> None:
        self._splits, self._seed = splits, seed
        vars(self).pop("scorer", None)

    @cached_property
    def scorer(self) -> Forest:
        return grow(self._matrix, self._splits.train, self._trees, self._seed)

    def train_epoch(self, epoch: int) -> Epoch | None:
        return Epoch(None, 1) if epoch == 1 else None

    def finish(self) -> None:
        self.start(self._splits.learning(self._splits.seen), self._seed)

    def record(self) -> dict[str, Any]:
        return {"nodes": self.scorer.shares.shape[0]}

    def scores(self, rows: Rows) -> np.ndarray:
        return in_calls(self.scorer, self._matrix(rows))

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        return self.scorer(self._matrix.in_graph(inputs))
