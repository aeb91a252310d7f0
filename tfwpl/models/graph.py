"""A model as a function of named tensors, from which its serving signature is traced."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import keras
import tensorflow as tf

from tfwpl.errors import InputError, listing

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

    @classmethod
    def of_blend(cls, model: keras.Model, dtypes: Mapping[str, str]) -> Self:
        """A graph that takes all of `Rows.input_dtypes`, and passes on those that `model` reads."""
        check_input_names(list(dtypes))

        def function(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
            named = dict(zip(dtypes, tensors, strict=True))
            return {"score": model(keras.tree.map_structure(lambda t: named[t.name], model.input))}

        specs = [tf.TensorSpec([None], dtype, name) for name, dtype in dtypes.items()]
        return cls(model, function, specs, [()] * len(specs))

    @property
    def takes_text(self) -> bool:
        return list(self.specs) == [TEXT] and self.specs[0].name == TEXT.name
