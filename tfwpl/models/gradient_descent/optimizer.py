"""Adam that touches only the table rows that a batch used."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


def _distinct_rows(gradient: Any) -> tuple[tf.Tensor, tf.Tensor]:
    if not isinstance(gradient, tf.IndexedSlices):
        return tf.range(gradient.shape[0]), gradient
    rows, places = tf.unique(gradient.indices)
    return rows, tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))


def _rows_in_place(gradient: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """`_distinct_rows` with fixed shapes, for XLA. A row's repeats get zeros, after its sum."""
    if not isinstance(gradient, tf.IndexedSlices):
        return _distinct_rows(gradient)
    rows, count = gradient.indices, tf.size(gradient.indices)
    first = tf.math.unsorted_segment_min(tf.range(count), rows, gradient.dense_shape[0])
    return rows, tf.math.unsorted_segment_sum(gradient.values, tf.gather(first, rows), count)


class RowAdam(keras.optimizers.Optimizer):
    """Adam, but for two tables that are indexed by token and are updated only where used.

    `embeddings` follow `keras.optimizers.Adam(beta_1=0)`. Without momentum a row that has no
    gradient does not move, and its second moment only decays. Rather than shrink every old term,
    this lets the new ones grow, which turns the update into Adagrad's fused sparse kernel.
    `distinct` promises that their gradient never lists a row twice, and `compiled` keeps to the ops
    and fixed shapes of XLA.

    `linear` has one second moment a column, that of the whole column's length. A moment for each
    word would move a word seen once as far as one seen daily, and a linear model then overfits.
    """

    BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7
    RESCALE_EVERY = 2048  # Steps, so that the growing terms stay inside float32.
    COLUMN_STEP = 30.0  # A column's step is shared by about a thousand words: its square root.
    FASTEST_LINEAR_RATE = 1e-3  # Longer steps saturate the sigmoid, and learning stops.

    def __init__(
        self,
        learning_rate: float,
        embeddings: keras.Variable | None = None,
        linear: keras.Variable | None = None,
        distinct: bool = False,
        compiled: bool = False,
    ) -> None:
        super().__init__(learning_rate=learning_rate)
        self._embeddings_id, self._linear_id, self._distinct = id(embeddings), id(linear), distinct
        self._compiled, self._rows = compiled, _rows_in_place if compiled else _distinct_rows

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._ids = list(map(id, variables))
        self._velocities = [
            self.add_variable(v.shape[1:], dtype="float32", name="velocity")
            if id(v) == self._linear_id
            else self.add_variable_from_reference(v, "velocity")
            for v in variables
        ]
        tables = self._embeddings_id, self._linear_id
        self._momenta: list[Any] = [
            None if id(v) in tables else self.add_variable_from_reference(v, "momentum")
            for v in variables
        ]

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        velocity = self._velocities[index].value
        step = tf.cast(self.iterations + 1, tf.float32)
        rate = tf.cast(learning_rate, tf.float32)
        if self._ids[index] == self._embeddings_id:
            self._update_embeddings(gradient, variable, velocity, step, rate)
        elif self._ids[index] == self._linear_id:
            rate = tf.minimum(rate, self.FASTEST_LINEAR_RATE)
            rows, values = self._rows(gradient)
            squared_length = tf.reduce_sum(tf.square(values), axis=0)
            second = self.BETA_2 * velocity + (1.0 - self.BETA_2) * squared_length
            velocity.assign(second)
            length = tf.sqrt(second / (1.0 - self.BETA_2**step)) + self.EPSILON
            steps = values * (self.COLUMN_STEP * rate / length)
            variable.scatter_sub(tf.IndexedSlices(steps, rows))
        else:
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=self._momenta[index].value.handle,
                v=velocity.handle,
                beta1_power=self.BETA_1**step,
                beta2_power=self.BETA_2**step,
                lr=rate,
                beta1=self.BETA_1,
                beta2=self.BETA_2,
                epsilon=self.EPSILON,
                grad=tf.convert_to_tensor(gradient),
            )

    def _update_embeddings(
        self,
        gradient: Any,
        variable: tf.Variable,
        velocity: tf.Variable,
        step: tf.Tensor,
        rate: tf.Tensor,
    ) -> None:
        if self._distinct and isinstance(gradient, tf.IndexedSlices):
            rows, values = gradient.indices, gradient.values
        else:
            rows, values = self._rows(gradient)

        def rescale() -> bool:
            velocity.assign(velocity * self.BETA_2**self.RESCALE_EVERY)
            return True

        age = tf.cast((self.iterations + 1) % self.RESCALE_EVERY, tf.float32)
        tf.cond(tf.equal(age, 0), rescale, lambda: False)
        growth = self.BETA_2 ** (-age / 2)
        rate *= tf.sqrt((1.0 - self.BETA_2**step) / (1.0 - self.BETA_2))
        epsilon, values = self.EPSILON * growth / (1.0 - self.BETA_2) ** 0.5, values * growth
        if self._compiled:
            velocity.scatter_add(tf.IndexedSlices(tf.square(values), rows))
            steps = rate * values / (tf.sqrt(tf.gather(velocity, rows)) + epsilon)
            variable.scatter_sub(tf.IndexedSlices(steps, rows))
        else:
            tf.raw_ops.ResourceSparseApplyAdagradV2(
                var=variable.handle,
                accum=velocity.handle,
                lr=rate,
                epsilon=epsilon,
                grad=values,
                indices=rows,
            )
