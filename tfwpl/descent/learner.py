"""A model of token ids, with its optimiser and its compiled training step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfwpl.console import progress
from tfwpl.data.corpus import Examples
from tfwpl.data.pipelines import from_python
from tfwpl.descent import devices
from tfwpl.descent.methods import Batch
from tfwpl.text.tokenizer import Tokens

IDS = tf.TensorSpec([None, None], tf.int32)


class Objective(NamedTuple):
    loss: Callable[[Batch], tf.Tensor]
    outputs: int
    weighted: bool  # Whether the rows have weights.
    scale: float = 1.0  # Of the gradients, and not of the loss that is reported.


def _token_batches(
    tokens: Tokens, examples: Examples, plan: Sequence[np.ndarray]
) -> tf.data.Dataset:
    """`(ids, targets, weights)` for each batch of row numbers, padded to its longest text."""
    targets, weights = examples.targets, examples.loss_weights.astype(np.float32)

    def batch(step: int) -> tuple[np.ndarray, ...]:
        rows = plan[step]
        return tokens.padded(rows), targets[rows].astype(np.float32), weights[rows]

    return from_python(batch, len(plan), *_signature(targets.shape[1])).prefetch(2)


def _signature(outputs: int) -> list[tf.TensorSpec]:
    return [IDS, tf.TensorSpec([None, outputs]), tf.TensorSpec([None])]


class Learner:
    """Traces its step once. `reset` starts another task or seed on the same graph."""

    def __init__(
        self,
        build: Callable[[], tuple[keras.Layer, keras.optimizers.Optimizer]],
        objective: Objective,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self._objective, self._strategy = objective, strategy
        with strategy.scope():
            self.model, self.optimizer = build()
            if self.model.compute_dtype == "float16":
                self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
            self.optimizer.build(self.model.trainable_variables)
            self._imbalance = tf.Variable(tf.ones(objective.outputs), trainable=False)
        # Only counters and rates start from anything but zero.
        self._optimizer_at_start = [
            0 if len(v.shape) else v.numpy() for v in self.optimizer.variables
        ]

        self.uses_xla = devices.wants_xla(strategy) and self.model.supports_jit
        self._gradients: Any = self._loss_and_gradients
        if self.uses_xla:
            self._gradients = tf.function(self._gradients, jit_compile=True, autograph=False)
        signature = _signature(objective.outputs)
        self.step = tf.function(self._step, input_signature=signature, autograph=False)

    @property
    def variables(self) -> list[keras.Variable]:
        """All that changes in training, the dropout generators' states included."""
        return [*self.model.variables, *self.optimizer.variables]

    def reset(self, values: Sequence[Any], targets: np.ndarray) -> None:
        """Start from these values of the model's variables."""
        for variable, start in zip(self.model.variables, values, strict=True):
            variable.assign(np.asarray(start))
        for variable, start in zip(self.optimizer.variables, self._optimizer_at_start, strict=True):
            variable.assign(np.full(variable.shape, start, variable.dtype))
        self._imbalance.assign(((~targets).sum(axis=0) / targets.sum(axis=0)).astype(np.float32))

    def train(self, tokens: Tokens, examples: Examples, plan: Sequence[np.ndarray]) -> float:
        """Take a step on each batch of the plan, and return the mean loss."""
        batches = _token_batches(tokens, examples, plan)
        with progress(iterable=batches, total=len(plan), desc=self.model.name, unit="batch") as bar:
            return float(np.mean([self.step(*batch).numpy() for batch in bar]))

    def _loss_and_gradients(
        self, ids: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, list[Any]]:
        with tf.GradientTape() as tape:
            logits = self.model(ids, training=True)
            weights = weights if self._objective.weighted else None
            loss = self._objective.loss(Batch(targets, logits, weights, self._imbalance.value()))
            scaled = self.optimizer.scale_loss(loss * self._objective.scale)
        gradients = tape.gradient(scaled, self.model.trainable_variables)
        return loss, list(map(tf.convert_to_tensor, gradients)) if self.uses_xla else gradients

    def _replica_step(self, ids: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if devices.is_distributed(self._strategy):
            # Every replica is handed the global batch, and takes its own rows.
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            stride = self._strategy.num_replicas_in_sync
            ids, targets, weights = (each[replica::stride] for each in (ids, targets, weights))
        if self.uses_xla:  # XLA compiles once for each shape, so allow few.
            ids = tf.pad(ids, [[0, 0], [0, -tf.shape(ids)[1] % 64]])
        loss, gradients = self._gradients(ids, targets, weights)
        self.optimizer.apply(gradients, self.model.trainable_variables)
        return loss

    def _step(self, *batch: tf.Tensor) -> tf.Tensor:
        losses = self._strategy.run(self._replica_step, batch)
        return self._strategy.reduce("sum", losses, axis=None)
