"""A model of token ids, with its optimiser and its compiled training step."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.console import progress
from tfwpl.data.pipelines import from_python
from tfwpl.descent import devices
from tfwpl.descent.methods import METHODS
from tfwpl.descent.settings import DescentSettings
from tfwpl.text.tokenizer import Tokens

IDS = tf.TensorSpec([None, None], tf.int32)


def _token_batches(
    tokens: Tokens, targets: np.ndarray, plan: Sequence[np.ndarray]
) -> tf.data.Dataset:
    """`(ids, targets)` for each batch of row numbers, padded to that batch's longest text."""
    return from_python(
        lambda step: (tokens.padded(plan[step]), targets[plan[step]].astype(np.float32)),
        len(plan),
        IDS,
        tf.TensorSpec([None, targets.shape[1]], tf.float32),
    ).prefetch(2)


class Learner:
    """Traces its step once. `reset` starts another task or seed on the same graph."""

    def __init__(
        self,
        build: Callable[[], tuple[keras.Layer, keras.optimizers.Optimizer]],
        outputs: int,
        settings: DescentSettings,
        strategy: tf.distribute.Strategy,
        loss_weight: float,
    ) -> None:
        self._settings, self._strategy, self._loss_weight = settings, strategy, loss_weight
        with strategy.scope():
            self.model, self.optimizer = build()
            if self.model.compute_dtype == "float16":
                self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
            self.optimizer.build(self.model.trainable_variables)
            self._imbalance = tf.Variable(tf.ones(outputs), trainable=False)
        # Only counters and rates start from anything but zero.
        self._optimizer_at_start = [
            0 if len(v.shape) else v.numpy() for v in self.optimizer.variables
        ]

        self.uses_xla = devices.wants_xla(strategy) and self.model.supports_jit
        self._gradients: Any = self._loss_and_gradients
        if self.uses_xla:
            self._gradients = tf.function(self._gradients, jit_compile=True, autograph=False)
        signature = [IDS, tf.TensorSpec([None, outputs])]
        self.step = tf.function(self._step, input_signature=signature, autograph=False)

    @property
    def variables(self) -> list[keras.Variable]:
        """All that changes in training, the dropout generators' states included."""
        return [*self.model.variables, *self.optimizer.variables]

    def reset(self, fresh: keras.Layer, targets: np.ndarray) -> None:
        """Start from the variables of `fresh`, a twin of the model."""
        for variable, start in zip(self.model.variables, fresh.variables, strict=True):
            variable.assign(start.numpy())
        for variable, start in zip(self.optimizer.variables, self._optimizer_at_start, strict=True):
            variable.assign(np.full(variable.shape, start, variable.dtype))
        self._imbalance.assign(((~targets).sum(axis=0) / targets.sum(axis=0)).astype(np.float32))

    def train(self, tokens: Tokens, targets: np.ndarray, plan: Sequence[np.ndarray]) -> float:
        """Take a step on each batch of the plan, and return the mean loss."""
        batches = _token_batches(tokens, targets, plan)
        with progress(iterable=batches, total=len(plan), desc=self.model.name, unit="batch") as bar:
            return float(np.mean([self.step(*batch).numpy() for batch in bar]))

    def _loss_and_gradients(
        self, ids: tf.Tensor, targets: tf.Tensor
    ) -> tuple[tf.Tensor, list[Any]]:
        with tf.GradientTape() as tape:
            logits = self.model(ids, training=True)
            method = METHODS[self._settings.method]
            loss = method.loss(self._settings, targets, logits, self._imbalance.value())
            scaled = self.optimizer.scale_loss(loss * self._loss_weight)
        gradients = tape.gradient(scaled, self.model.trainable_variables)
        return loss, list(map(tf.convert_to_tensor, gradients)) if self.uses_xla else gradients

    def _replica_step(self, ids: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        if devices.is_distributed(self._strategy):
            # Every replica is handed the global batch, and takes its own rows.
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            stride = self._strategy.num_replicas_in_sync
            ids, targets = ids[replica::stride], targets[replica::stride]
        if self.uses_xla:  # XLA compiles once for each shape, so allow few.
            ids = tf.pad(ids, [[0, 0], [0, -tf.shape(ids)[1] % 64]])
        loss, gradients = self._gradients(ids, targets)
        self.optimizer.apply(gradients, self.model.trainable_variables)
        return loss

    def _step(self, ids: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        losses = self._strategy.run(self._replica_step, (ids, targets))
        return self._strategy.reduce("sum", losses, axis=None)
