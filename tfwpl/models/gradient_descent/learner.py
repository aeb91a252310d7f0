"""A model of token ids, with its optimiser and its compiled training step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfwpl import devices
from tfwpl.batches.from_python import from_python
from tfwpl.console import progress
from tfwpl.models.gradient_descent.methods import ScoredBatch
from tfwpl.rows import Rows
from tfwpl.text.tokenizer import Tokens

IDS = tf.TensorSpec([None, None], tf.int32)
RAGGED_IDS = tf.RaggedTensorSpec([None, None], tf.int32)
_WIDEST_PADDED = 512  # Past that, one text's padding would cost more than XLA saves.


class Objective(NamedTuple):
    loss: Callable[[ScoredBatch], tf.Tensor]
    outputs: int
    weighted: bool  # Whether the rows have weights.
    scale: float = 1.0  # It multiplies the gradients, but not the loss that is reported.


Feed = Callable[[np.ndarray], Sequence[Any]]  # From row numbers to the model's inputs.


def _batches(feed: Feed, examples: Rows, plan: Sequence[np.ndarray], specs: Sequence[Any]) -> Any:
    """The model's inputs, the targets and the weights, for each batch of row numbers."""
    targets, weights = examples.flags, examples.loss_weights.astype(np.float32)

    def batch(step: int) -> tuple[Any, ...]:
        rows = plan[step]
        return *feed(rows), targets[rows].toarray().astype(np.float32), weights[rows]

    if specs[0] is RAGGED_IDS:  # These steps are long, so nothing is gained by working ahead.
        return map(batch, range(len(plan)))
    return from_python(batch, len(plan), *_signature(targets.shape[1], specs)).prefetch(2)


def _signature(outputs: int, inputs: Sequence[Any]) -> list[Any]:
    return [*inputs, tf.TensorSpec([None, outputs]), tf.TensorSpec([None])]


def compiled_width(tokens: tf.Tensor) -> tf.Tensor:
    """XLA compiles once for each shape, so there are four widths up to 512 tokens."""
    widths = tf.constant([64 * 2**n for n in range(25)])
    return tf.reduce_min(tf.where(widths >= tokens, widths, widths[-1]))


class Learner:
    """Traces its step once. `reset` starts another task or seed on the same graph."""

    def __init__(
        self,
        build: Callable[[], tuple[keras.Layer, keras.optimizers.Optimizer]],
        objective: Objective,
        strategy: tf.distribute.Strategy,
        inputs: Sequence[tf.TensorSpec] = (IDS,),
    ) -> None:
        """Each of the model's `inputs` has one entry a row. The first holds the ids."""
        self._objective, self._strategy, self._inputs = objective, strategy, inputs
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
        self._plain_step = self._traced(False, inputs)
        self.step = self._traced(True, inputs) if self.uses_xla else self._plain_step
        self._ragged_step = self._traced(False, [RAGGED_IDS])

    @property
    def variables(self) -> list[keras.Variable]:
        """All that changes in training, the dropout generators' states included."""
        return [*self.model.variables, *self.optimizer.variables]

    def reset(self, values: Sequence[Any], train: Rows) -> None:
        """Start from these values of the model's variables."""
        for variable, start in zip(self.model.variables, values, strict=True):
            variable.assign(np.asarray(start))
        for variable, start in zip(self.optimizer.variables, self._optimizer_at_start, strict=True):
            variable.assign(np.full(variable.shape, start, variable.dtype))
        negatives = len(train) - train.positives
        self._imbalance.assign((negatives / train.positives).astype(np.float32))

    def train(self, tokens: Tokens, examples: Rows, plan: Sequence[np.ndarray]) -> float:
        """`train_on` for a model of ids alone, which is given long texts without padding."""
        if tokens.lengths.max() <= _WIDEST_PADDED:
            return self.train_on(lambda rows: [tokens.padded(rows)], examples, plan)
        batches = _batches(lambda rows: [tokens.take(rows).ragged()], examples, plan, [RAGGED_IDS])
        return self._run(batches, plan, self._ragged_step, self._ragged_step)

    def train_on(self, feed: Feed, examples: Rows, plan: Sequence[np.ndarray]) -> float:
        """Take a step on each batch of the plan, and return the mean loss."""
        batches = _batches(feed, examples, plan, self._inputs)
        return self._run(batches, plan, self.step, self._plain_step)

    def _run(self, batches: Any, plan: Sequence[np.ndarray], full: Any, short: Any) -> float:
        total = tf.constant(0, tf.float64)
        with progress(iterable=batches, total=len(plan), desc=self.model.name, unit="batch") as bar:
            for rows, batch in zip(plan, bar, strict=True):
                # A short last batch is not worth compiling for, nor each loss worth waiting for.
                total += (full if len(rows) == len(plan[0]) else short)(*batch)
        return float(total) / len(plan)

    def _descend(self, *tensors: tf.Tensor) -> tf.Tensor:
        *inputs, targets, weights = tensors
        with tf.GradientTape() as tape:
            logits = self.model(*inputs, training=True)
            weights = weights if self._objective.weighted else None
            batch = ScoredBatch(targets, logits, weights, self._imbalance.value())
            loss = self._objective.loss(batch)
            scaled = self.optimizer.scale_loss(loss * self._objective.scale)
        variables = self.model.trainable_variables
        self.optimizer.apply(tape.gradient(scaled, variables), variables)
        return loss

    def _traced(self, compiled: bool, inputs: Sequence[Any]) -> Any:
        descend = self._descend
        if compiled:
            descend = tf.function(descend, jit_compile=True, autograph=False)

        def on_replica(ids: tf.Tensor, *rest: tf.Tensor) -> tf.Tensor:
            if devices.is_distributed(self._strategy):
                # Every replica is handed the global batch, and takes its own rows.
                replica = tf.distribute.get_replica_context().replica_id_in_sync_group
                place = tf.range(tf.size(rest[-1])) % self._strategy.num_replicas_in_sync
                own = tf.where(tf.equal(place, replica))[:, 0]
                ids, rest = tf.gather(ids, own), tuple(tf.gather(each, own) for each in rest)
            if compiled:
                width, unpadded = tf.shape(ids)[-1], [[0, 0]] * (len(ids.shape) - 1)
                ids = tf.pad(ids, [*unpadded, [0, compiled_width(width) - width]])
            return descend(ids, *rest)

        def step(*batch: tf.Tensor) -> tf.Tensor:
            losses = self._strategy.run(on_replica, batch)
            return tf.cast(self._strategy.reduce("sum", losses, axis=None), tf.float64)

        signature = _signature(self._objective.outputs, inputs)
        return tf.function(step, input_signature=signature, autograph=False)
