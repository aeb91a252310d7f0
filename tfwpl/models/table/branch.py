"""`TableNet` as a branch. It is fitted whole in the first epoch, and chooses its own steps."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfwpl.data.splits import Splits
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.errors import InputError
from tfwpl.models.branch import Branch, BranchContext, Epoch
from tfwpl.models.columns.matrix import ColumnMatrix, in_calls
from tfwpl.models.options import TableOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.models.table.descent import STEPS_A_CALL, Descent
from tfwpl.models.table.table_net import TableNet
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.rows import Rows

_BATCH_SIZE, _POSITIVES_A_BATCH = 128, 16
_MOST_STEPS, _MOST_PASSES = 3000, 4  # Whichever allows more.
_FEWEST_STEPS, _PATIENCE, _CHECK_GROWTH = 600, 3, 1.25  # It stops at 3 times its best steps.


class _Check(NamedTuple):
    steps: int
    precision: float
    loss: float
    weights: list[np.ndarray]


def _best(checks: list[_Check]) -> _Check:
    """By the validation AP, smoothed over neighbours. Of equals, the last."""
    precisions = np.pad([each.precision for each in checks], 1, "edge")
    smoothed = np.convolve(precisions, [0.25, 0.5, 0.25], "valid")
    return checks[len(checks) - 1 - int(smoothed[::-1].argmax())]


class TableBranch(Branch):
    most_epochs = 1
    reads_features = True

    def __init__(self, context: BranchContext, options: TableOptions) -> None:
        self._context, self._options, self._matrix = context, options, ColumnMatrix.of(context)
        settings = replace(
            context.settings,
            method=options.table_method,
            sampler="balanced" if options.table_method == "calibrated" else "auto",
            batch_size=_BATCH_SIZE,
            min_positives=_POSITIVES_A_BATCH,
        )
        if settings.one_label_at_a_time and context.splits.labels[1:]:
            raise InputError("Class recombination trains one label. Choose one with --positive.")
        self.scorer = self._new_net(0)
        self._descent = Descent(self._new_net, self.scorer, settings, context.exclusive)
        signature = [tf.TensorSpec([None, self._matrix.width])]
        self._score = tf.function(self.scorer, input_signature=signature, autograph=False)
        self._steps = keras.Variable(0, dtype="int32", trainable=False)

    def _new_net(self, seed: int) -> TableNet:
        categories = dict(enumerate(self._matrix.categories, self._matrix.numbers))
        net = TableNet(
            len(self._context.splits.labels),
            categories=categories,
            activation=None,
            members=self._options.table_members,
            units=self._options.table_units,
            seed=seed,
            dtype="float32",
        )
        net.build((None, self._matrix.width))
        return net

    def start(self, splits: Splits, seed: int) -> None:
        self._splits, self._seed = splits, seed

    def _choose_steps(self, fold: Splits) -> float:
        """Train until the validation AP has long stopped rising, and keep the best weights."""
        x, targets = self._matrix(fold.validation), fold.validation.targets
        most = max(_MOST_STEPS, _MOST_PASSES * len(fold.train) // _BATCH_SIZE)
        most, checks = self._options.table_steps or most, list[_Check]()
        losses = self._descent.run(self._matrix(fold.train), fold.train, self._seed)
        for steps, loss in zip(itertools.count(STEPS_A_CALL, STEPS_A_CALL), losses):
            if checks and steps < min(_CHECK_GROWTH * checks[-1].steps, most):
                continue
            logits = in_calls(self._score, x)
            logits = np.asarray(against_the_rest(logits)) if self._context.exclusive else logits
            precision = macro_average_precision(targets, logits)
            checks.append(_Check(steps, precision, loss, self.scorer.get_weights()))
            first_peak = max(checks, key=lambda each: each.precision).steps
            if steps >= min(most, max(_FEWEST_STEPS, _PATIENCE * first_peak)):
                break
        best = _best(checks)
        self.scorer.set_weights(best.weights)
        self._steps.assign(best.steps)
        return best.loss

    def _fit(self, rows: Rows) -> float:
        """Make as many passes over these rows as were best over those that chose."""
        chosen_on = self._context.choosing_folds(self._splits)[0].train
        calls = math.ceil(int(self._steps.numpy()) * len(rows) / len(chosen_on) / STEPS_A_CALL)
        losses = self._descent.run(self._matrix(rows), rows, self._seed)
        return list(itertools.islice(losses, calls))[-1]

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > 1:
            return None
        fold = self._context.choosing_folds(self._splits)[0]
        key = "table steps", self._options, self._seed, fold.fingerprint()
        is_choosing = fold.train.fingerprint() == self._splits.train.fingerprint()
        if is_choosing or key not in self._context.shared:
            loss = self._choose_steps(fold)
            self._context.shared[key] = int(self._steps.numpy())
        self._steps.assign(self._context.shared[key])
        if not is_choosing:
            loss = self._fit(self._splits.train)
        return Epoch(loss, self._context.shared[key])

    def finish(self) -> None:
        self._fit(self._splits.seen)

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self.scorer.weights, self._steps]

    @property
    def scoring_variables(self) -> list[keras.Variable]:
        return []  # They are the same at every epoch.

    def record(self) -> dict[str, Any]:
        return {"steps": int(self._steps.numpy())}

    def scores(self, rows: Rows) -> np.ndarray:
        return in_calls(self._score, self._matrix(rows))

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        return self.scorer(self._matrix.in_graph(inputs))
