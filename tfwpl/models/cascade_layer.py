"""A cascade as it is served."""

import json
from collections.abc import Sequence
from typing import Any, Self

import keras

from tfwpl.decisions.cascade import LEAST_DOUBT, RAMP, Cascade
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.pairwise.problem import Tensor


@keras.saving.register_keras_serializable("tfwpl")
class CascadeLayer(keras.layers.Layer):
    """Maps the cheap branches' logits and the texts to the blend's logits, before any softmax.

    The `costly` model of texts runs only on those that are not settled, and has `weight` there.
    `cascade` has the fields of a `Cascade`.
    """

    def __init__(
        self, costly: keras.Model, weight: float, cascade: dict[str, Any], name: str | None = None
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.costly, self.weight = costly, weight
        self._cascade = json.dumps(cascade)  # Keras would walk its lists on every call.
        self.supports_jit = False
        self.built = True

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        import tensorflow as tf  # Other backends lack it.

        (cheap, texts), own = inputs, Cascade(**json.loads(self._cascade))
        calibrated = own.slope * cheap + tf.constant(own.shifts, tf.float32)
        odds = against_the_rest(calibrated) if own.softmax else calibrated
        doubts = tf.reduce_sum(
            tf.sigmoid(odds) * tf.sigmoid(-odds) * tf.constant(own.weights, tf.float32), 1
        )
        gates = tf.clip_by_value((tf.math.log(doubts + LEAST_DOUBT) - own.cut) / RAMP, 0, 1)
        rows = tf.where(gates > 0)

        def of_costly() -> Tensor:
            found = self.costly(tf.gather_nd(texts, rows))
            return tf.tensor_scatter_nd_update(cheap, rows, found)

        costly = tf.cond(tf.size(rows) > 0, of_costly, lambda: cheap)
        whole = cheap + self.weight * (tf.ensure_shape(costly, cheap.shape) - cheap)
        settled = (calibrated - tf.constant(own.blend_shifts, tf.float32)) / own.blend_slope
        return settled + gates[:, None] * (whole - settled)

    def compute_output_spec(self, inputs: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
        return keras.KerasTensor(inputs[0].shape, "float32")

    def get_config(self) -> dict[str, Any]:
        costly = keras.saving.serialize_keras_object(self.costly)
        return {
            "costly": costly,
            "weight": self.weight,
            "cascade": json.loads(self._cascade),
            "name": self.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "costly": keras.saving.deserialize_keras_object(config["costly"])})
