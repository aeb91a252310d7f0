"""A Keras model's inputs as the flat, named tensors of a serving signature."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfwpl.errors import InputError
from tfwpl.models.graph import TEXT, check_input_names

_HALVES = ("float16", "bfloat16")  # TF Serving's REST API takes neither.


def taking_float32(model: keras.Layer) -> keras.Layer:
    """The same layers, without the half-precision input that `fit` gives a Sequential model."""
    if not isinstance(model, keras.Sequential) or not getattr(model, "inputs", None):
        return model
    (declared, *others), layers = model.inputs, list(map(taking_float32, model.layers))
    # An Embedding was trained on ids rounded to that precision, so it must go on getting them.
    rounds = declared.dtype in _HALVES and not isinstance(layers[0], keras.layers.Embedding)
    if others or not (rounds or layers != list(model.layers)):
        return model
    dtype = "float32" if rounds else declared.dtype
    return keras.Sequential([keras.Input(batch_shape=declared.shape, dtype=dtype), *layers])


class KerasInputs:
    def __init__(self, model: keras.Model, example: Any) -> None:
        declared = getattr(model, "inputs", None)
        if declared and isinstance(example, dict) and isinstance(getattr(model, "input", 0), list):
            declared = sorted(declared, key=lambda tensor: tensor.name)  # As a dict is flattened.
        self.structure, given = example, tf.nest.flatten(example)
        if declared and len(declared) != len(given):
            raise InputError(
                f"The model has {len(declared)} inputs, and `validation_data` has {len(given)}."
            )
        tensors = declared or given
        if isinstance(example, dict) and len(example) == len(given):
            names = sorted(example)
        elif len(given) > 1 and declared:
            names = [tensor.name for tensor in declared]
        elif len(given) > 1:
            names = [f"inputs_{n}" for n in range(len(given))]
        else:
            names = ["inputs"]

        check_input_names(names)
        self.shapes = [(None, *tensor.shape[1:]) for tensor in tensors]
        dtypes = ["float32" if tensor.dtype in _HALVES else tensor.dtype for tensor in tensors]
        self.specs = list(map(tf.TensorSpec, self.shapes, dtypes, names))
        is_one_string = names == ["inputs"] and tensors[0].dtype == "string"
        self.is_text = is_one_string and self.shapes[0][1:] in ((), (1,))
        if self.is_text:
            self.specs = [TEXT]

    def flat(self, x: Any) -> list[tf.Tensor]:
        def fitted(value: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
            if value.shape.rank != spec.shape.rank:  # A column, given as a vector or the reverse.
                value = tf.reshape(value, [len(value), *(size or -1 for size in spec.shape[1:])])
            return tf.cast(value, spec.dtype)

        return list(map(fitted, tf.nest.flatten(x), self.specs))

    def structured(self, flat: Sequence[tf.Tensor]) -> Any:
        if self.is_text:
            return tf.reshape(flat[0], [-1, *self.shapes[0][1:]])
        x = tf.nest.pack_sequence_as(self.structure, flat)
        return list(x) if isinstance(x, tuple) else x
