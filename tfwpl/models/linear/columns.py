"""The linear branch's bins and categories: beside the words, or for a table, alone."""

from typing import Any

import keras
import numpy as np
from scipy import sparse

from tfwpl.data.splits import Splits
from tfwpl.models.branch import Branch, BranchContext, Epoch
from tfwpl.models.columns.matrix import ColumnMatrix, in_calls
from tfwpl.models.linear.bins import BinModel
from tfwpl.models.linear.features import Features
from tfwpl.models.linear.sample import sampling
from tfwpl.models.linear.solver import Solver
from tfwpl.models.linear.strength import choose_strength, log_odds_line
from tfwpl.models.options import LinearOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows

_MOST_VALUE = 0.3  # Beside a text's two vectors of length 1.


class Bins:
    """A `BinModel`, and rows as its solver sees them."""

    def __init__(self, matrix: ColumnMatrix, rows: Rows) -> None:
        self._matrix = matrix
        self.model = BinModel.of(matrix, matrix(rows), rows.flags.shape[1])
        self._value = np.float32(min(_MOST_VALUE, 1.5 * matrix.width**-0.5))

    def of(self, rows: Rows) -> sparse.csr_array:
        return self._value * self.model.one_hot(self._matrix(rows))

    def set_kernel(self, kernel: np.ndarray) -> None:
        self.model.kernel.assign(self._value * kernel)

    def scores(self, rows: Rows) -> np.ndarray:
        return in_calls(self.model, self._matrix(rows))

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        return self.model(self._matrix.in_graph(inputs))


class ColumnsBranch(Branch):
    """The linear branch of a table."""

    most_epochs = 1
    reads_features = True
    scoring_variables = ()  # They are the same at every epoch.

    def __init__(self, context: BranchContext, options: LinearOptions) -> None:
        self._context, self._options, seen = context, options, context.splits.seen
        self._sampled, self.notes = sampling(seen, options)
        self._bins = Bins(ColumnMatrix.of(context), self._sampled(seen))
        self.scorer = self._bins.model
        self._choice = keras.Variable(np.zeros(3), dtype="float64", trainable=False)

    def _solver(self, rows: Rows) -> Solver:
        rows = self._sampled(rows)
        return Solver(Features.plain(self._bins.of(rows)), rows.targets, rows.loss_weights)

    def _choose(self, folds: list[Splits]) -> tuple[float, float, float]:
        parts = [self._sampled(fold.validation) for fold in folds]
        held_out = [Features.plain(self._bins.of(part)) for part in parts]
        targets = np.vstack([part.targets for part in parts])
        chosen = choose_strength([self._solver(fold.train) for fold in folds], held_out, targets)
        return chosen.strength, *log_odds_line(targets, chosen.margins)

    def _fit(self, rows: Rows) -> float:
        strength, slope, intercept = self._choice.numpy().tolist()
        kernel, bias, loss = self._solver(rows).solve(strength)
        self._bins.set_kernel(slope * kernel)
        self.scorer.bias.assign(slope * bias + intercept)
        return loss

    def start(self, splits: Splits, seed: int) -> None:
        self._splits = splits

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > 1:
            return None
        folds = self._context.choosing_folds(self._splits)
        key = "linear fit", self._options, folds[0].fingerprint()
        self._choice.assign(np.array(self._context.once(key, lambda: self._choose(folds))))
        return Epoch(self._fit(self._splits.train), 1)

    def finish(self) -> None:
        self._fit(self._splits.seen)

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self.scorer.weights, self._choice]

    def record(self) -> dict[str, Any]:
        return {"C": float(self._choice.numpy()[0])}

    def scores(self, rows: Rows) -> np.ndarray:
        return self._bins.scores(rows)

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        return self._bins.graph(inputs)
