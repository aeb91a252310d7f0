"""Adam that touches only the table rows that a batch used."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


class RowAdam(keras.optimizers.Optimizer):
    """Adam, without momentum on the `tables`, which are the variables indexed by token.

    Without momentum a row that has no gradient does not move, and its second moment only decays.
    Rather than shrink every old term, this lets the new ones grow, which turns the update into
    Adagrad's fused sparse kernel. The result is that of `keras.optimizers.Adam(beta_1=0)`, at a
    cost that does not depend on the vocabulary's size.

    `distinct` names the tables whose sparse gradients never list a row twice.
    """

    BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7
    RESCALE_EVERY = 2048  # Steps, so that the growing terms stay inside float32.

    def __init__(
        self,
        learning_rate: float,
        tables: Sequence[keras.Variable],
        distinct: Sequence[keras.Variable] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self._table_ids, self._distinct_ids = (
            frozenset(map(id, tables)),
            frozenset(map(id, distinct)),
        )

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._is_distinct = [id(variable) in self._distinct_ids for variable in variables]
        self._velocities = [self.add_variable_from_reference(v, "velocity") for v in variables]
        self._momenta = [
            None if id(v) in self._table_ids else self.add_variable_from_reference(v, "momentum")
            for v in variables
        ]

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        velocity, momentum = self._velocities[index].value, self._momenta[index]
        step = tf.cast(self.iterations + 1, tf.float32)
        rate = tf.cast(learning_rate, tf.float32)
        if momentum is not None:
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=momentum.value.handle,
                v=velocity.handle,
                beta1_power=self.BETA_1**step,
                beta2_power=self.BETA_2**step,
                lr=rate,
                beta1=self.BETA_1,
                beta2=self.BETA_2,
                epsilon=self.EPSILON,
                grad=tf.convert_to_tensor(gradient),
            )
            return

        if not isinstance(gradient, tf.IndexedSlices):
            rows, values = tf.range(variable.shape[0]), gradient
        elif self._is_distinct[index]:
            rows, values = gradient.indices, gradient.values
        else:
            rows, places = tf.unique(gradient.indices)
            values = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))

        def rescale() -> bool:
            velocity.assign(velocity * self.BETA_2**self.RESCALE_EVERY)
            return True

        age = tf.cast((self.iterations + 1) % self.RESCALE_EVERY, tf.float32)
        tf.cond(tf.equal(age, 0), rescale, lambda: False)
        growth = self.BETA_2 ** (-age / 2)
        tf.raw_ops.ResourceSparseApplyAdagradV2(
            var=variable.handle,
            accum=velocity.handle,
            lr=rate * tf.sqrt((1.0 - self.BETA_2**step) / (1.0 - self.BETA_2)),
            epsilon=self.EPSILON * growth / (1.0 - self.BETA_2) ** 0.5,
            grad=values * growth,
            indices=rows,
        )
