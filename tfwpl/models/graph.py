"""A model as a function of named tensors, from which its serving signature is traced."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import keras
import tensorflow as tf

from tfwpl.errors import InputError, listing
from tfwpl.rows.inputs import Input

TEXT = tf.TensorSpec([None], tf.string, "text")


def check_input_names(names: Sequence[str]) -> None:
    if bad := [name for name in names if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)]:
        raise InputError(
            f"A served input's name has only letters, digits and _. Rename {listing(bad)}."
        )


class Graph(NamedTuple):
    """`function` takes a tensor for each of `specs`, and returns "score" and any other outputs."""

    model: keras.Model
    function: Callable[..., dict[str, tf.Tensor]]
    specs: Sequence[tf.TensorSpec]
    row_shapes: Sequence[tuple[int, ...]]  # Of real inputs, for making up warm-up requests.
    left_empty: Sequence[str] = ()  # The inputs for which no made-up text would be valid.

    @classmethod
    def of_blend(cls, model: keras.Model, inputs: Sequence[Input]) -> Self:
        """A graph that takes all the `inputs`, and passes on those that `model` reads."""

        def function(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
            named = {each.name: tensor for each, tensor in zip(inputs, tensors, strict=True)}
            return {"score": model(keras.tree.map_structure(lambda t: named[t.name], model.input))}

        specs = [tf.TensorSpec([None], each.dtype, each.name) for each in inputs]
        features = [each.name for each in inputs if not each.is_text]
        return cls(model, function, specs, [()] * len(specs), features)

    @property
    def takes_text(self) -> bool:
        return list(self.specs) == [TEXT] and self.specs[0].name == TEXT.name
