"""The inputs from which branches build the served model."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import keras

from tfwpl.pairwise.problem import Tensor
from tfwpl.rows.inputs import Input


@keras.saving.register_keras_serializable("tfwpl")
class JoinTexts(keras.layers.Layer):
    """Joins text columns with line breaks, as a file's reader does."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name)
        self.supports_jit = False

    def call(self, texts: Sequence[Tensor]) -> Tensor:
        import tensorflow as tf  # Other backends lack it.

        def join(above: Tensor, below: Tensor) -> Tensor:
            return above + tf.where(tf.equal(above, "") | tf.equal(below, ""), "", "\n") + below

        return reduce(join, texts)

    def compute_output_spec(self, texts: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
        return keras.KerasTensor(texts[0].shape, "string")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}


class Inputs:
    """Each is `(batch,)`. `used` has those that were asked for, by their served names."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._texts = [each for each in inputs if each.is_text]
        self._features = {each.column: each for each in inputs if not each.is_text}
        self.used: dict[str, keras.KerasTensor] = {}

    def _tensor(self, own: Input) -> keras.KerasTensor:
        if own.name not in self.used:
            self.used[own.name] = keras.Input((), dtype=own.dtype, name=own.name)
        return self.used[own.name]

    @cached_property
    def text(self) -> keras.KerasTensor:
        """The text columns, joined."""
        texts = list(map(self._tensor, self._texts))
        return JoinTexts()(texts) if texts[1:] else texts[0]

    def feature(self, column: str) -> keras.KerasTensor:
        """Float32 for a number, and otherwise the raw strings."""
        return self._tensor(self._features[column])
