"""Training a `TableNet`, many steps to a compiled call, since each step is tiny."""

import itertools
from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf
from scipy import special

from tfwpl.models.gradient_descent.methods import ScoredBatch
from tfwpl.models.gradient_descent.settings import DescentSettings
from tfwpl.models.table.table_net import LEARNING_RATE, WEIGHT_DECAY, TableNet
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.rows import Rows

STEPS_A_CALL = 50
_AVERAGING, _AVERAGING_WARM_UP = 0.99, 9


class Descent:
    """Trains a twin of `average`, and keeps the running average of its weights there."""

    def __init__(
        self,
        new_net: Callable[[int], TableNet],
        average: TableNet,
        settings: DescentSettings,
        exclusive: bool,
    ) -> None:
        self._new_net, self._average, self._net = new_net, average, new_net(0)
        self._settings, self._exclusive = settings, exclusive
        self._optimizer = keras.optimizers.AdamW(LEARNING_RATE, WEIGHT_DECAY)
        self._optimizer.build(self._net.trainable_variables)
        self._optimizer_at_start = [variable.numpy() for variable in self._optimizer.variables]
        self._steps = tf.function(self._call_of_steps, jit_compile=True, autograph=False)

    def _step(self, x: tf.Tensor, batch: ScoredBatch, shift: tf.Tensor) -> tf.Tensor:
        net, members = self._net, self._net.members
        with tf.GradientTape() as tape:
            logits = net.member_logits(x) + shift
            logits = against_the_rest(logits) if self._exclusive else logits
            # As further labels, the members rank their own rows apart.
            logits = tf.reshape(tf.transpose(logits, [1, 0, 2]), [x.shape[0], -1])
            targets, imbalance = (
                tf.tile(batch.targets, [1, members]),
                tf.tile(batch.imbalance, [members]),
            )
            loss = self._settings.loss(ScoredBatch(targets, logits, batch.weights, imbalance))
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, net.trainable_variables))
        self._optimizer.apply(list(gradients), net.trainable_variables)
        steps = tf.cast(self._optimizer.iterations, tf.float32)
        kept = tf.minimum(_AVERAGING, steps / (steps + _AVERAGING_WARM_UP))
        for old, new in zip(
            self._average.trainable_variables, net.trainable_variables, strict=True
        ):
            old.assign(kept * old + (1 - kept) * new)
        return loss

    def _call_of_steps(self, x: tf.Tensor, batches: ScoredBatch, shift: tf.Tensor) -> tf.Tensor:
        def step(number: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            weights = None if batches.weights is None else batches.weights[number]
            batch = batches._replace(targets=batches.targets[number], weights=weights)
            return number + 1, total + self._step(x[number], batch, shift)

        return tf.while_loop(lambda number, _: number < STEPS_A_CALL, step, (0, 0.0))[1]

    def _plans(self, rows: Rows, seed: int) -> Iterator[np.ndarray]:
        """`(step, batch)` row numbers for each call, without end."""
        waiting, size = np.zeros(0, int), STEPS_A_CALL * self._settings.batch_size
        for epoch in itertools.count(1):
            waiting = np.concatenate([waiting, *self._settings.plan_epoch(rows.flags, seed, epoch)])
            while len(waiting) >= size:
                yield waiting[:size].reshape(STEPS_A_CALL, -1)
                waiting = waiting[size:]

    def _shift(self, rows: Rows, seed: int) -> np.ndarray:
        """What drawing extra positives adds to each label's logit, for a loss that calibrates."""
        if self._settings.method != "calibrated":
            return np.zeros(rows.flags.shape[1], np.float32)
        drawn = rows.flags[np.concatenate(self._settings.plan_epoch(rows.flags, seed, 1))]
        shares = np.clip([drawn.mean(axis=0), rows.positives / len(rows)], 1e-6, 1 - 1e-6)
        in_batches, in_rows = (np.log if self._exclusive else special.logit)(shares)
        return (in_batches - in_rows).astype(np.float32)

    def run(self, x: np.ndarray, rows: Rows, seed: int) -> Iterator[float]:
        """Start anew, and yield the mean loss of each call of steps, for as long as is asked."""
        (start := self._new_net(seed)).adapt(x)
        for net in (self._net, self._average):
            for variable, value in zip(net.variables, start.variables, strict=True):
                variable.assign(value)
        for variable, value in zip(
            self._optimizer.variables, self._optimizer_at_start, strict=True
        ):
            variable.assign(value)
        shift, weights = self._shift(rows, seed), rows.loss_weights.astype(np.float32)
        imbalance = ((len(rows) - rows.positives) / rows.positives).astype(np.float32)
        for plan in self._plans(rows, seed):
            targets = rows.flags[plan.ravel()].toarray().astype(np.float32).reshape(*plan.shape, -1)
            own_weights = None if rows.weights is None else weights[plan]
            total = self._steps(x[plan], ScoredBatch(targets, None, own_weights, imbalance), shift)
            yield float(total) / STEPS_A_CALL
