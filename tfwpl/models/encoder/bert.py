"""BERT (Devlin et al., 2019), with a linear head on the mean of its token vectors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras import layers, ops

from tfwpl.models.encoder.layouts import Packed, TokenLayout
from tfwpl.models.token_ops import look_up
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.pairwise.problem import Tensor


class Shape(NamedTuple):
    vocabulary: int
    positions: int
    depth: int
    width: int
    heads: int
    inner: int
    epsilon: float


def dense(inputs: int, outputs: int, dtype: Any) -> layers.Dense:
    layer = layers.Dense(outputs, kernel_initializer="zeros", dtype=dtype)
    layer.build((None, inputs))
    return layer


def _norm(shape: Shape, dtype: Any) -> layers.LayerNormalization:
    layer = layers.LayerNormalization(epsilon=shape.epsilon, dtype=dtype)
    layer.build((None, shape.width))
    return layer


class Block(layers.Layer):
    def __init__(self, shape: Shape, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.query, self.key, self.value, self.merge = (
            dense(shape.width, shape.width, dtype) for _ in range(4)
        )
        self.attention_norm = _norm(shape, dtype)
        self.expand = dense(shape.width, shape.inner, dtype)
        self.contract = dense(shape.inner, shape.width, dtype)
        self.output_norm = _norm(shape, dtype)
        self.built = True

    def call(self, x: Tensor, attend: Callable[..., Tensor]) -> Tensor:
        x = self.attention_norm(x + self.merge(attend(self.query(x), self.key(x), self.value(x))))
        return self.output_norm(x + self.contract(ops.gelu(self.expand(x), approximate=False)))


def apply_blocks(blocks: Sequence[Block], x: Tensor, layout: TokenLayout) -> Tensor:
    for block in blocks:
        x = block(x, attend=layout.attend)
    return x


def text_vectors(tokens: Tensor, layout: TokenLayout) -> Tensor:
    """The mean of each text's token vectors, scaled to length 1, in float32."""
    total = layout.total(ops.cast(tokens, "float32"))
    return total * ops.rsqrt(ops.sum(total * total, axis=1, keepdims=True) + 1e-12)


def with_none(logits: Tensor) -> Tensor:
    """A last column of zeros, for the class of texts that have no label."""
    return ops.pad(logits, [[0, 0], [0, 1]])


def log_odds(logits: Tensor, softmax: bool) -> Tensor:
    return against_the_rest(with_none(logits))[:, :-1] if softmax else logits


@keras.saving.register_keras_serializable("tfwpl")
class Bert(layers.Layer):
    """Maps a `Subwords` layer's ids to float32 log-odds, one a label.

    With `softmax`, a text has at most one label. The word table is never tuned, and is most of the
    weights, so it is kept in float16.
    """

    def __init__(
        self, shape: Sequence[Any], outputs: int, softmax: bool, name: str | None = None
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.shape = shape = Shape(*shape)
        self.softmax = softmax
        fixed = {"initializer": "zeros", "trainable": False, "autocast": False}
        table = shape.vocabulary, shape.width
        self.words = self.add_weight(shape=table, dtype="float16", **fixed)
        self.places = self.add_weight(shape=(shape.positions, shape.width), **fixed)
        self.norm = _norm(shape, "float32")
        self.blocks = [Block(shape, "float32") for _ in range(shape.depth)]
        self.head = dense(shape.width, outputs, "float32")
        self.supports_jit = False  # Its shapes depend on the data.
        self.built = True

    def tokens(self, layout: TokenLayout, depth: int | None = None) -> Tensor:
        """The token vectors after `depth` blocks, or after all."""
        words = ops.cast(look_up(self.words, ops.maximum(layout.ids - 1, 0)), "float32")
        x = self.norm(words + look_up(self.places, layout.places))
        return apply_blocks(self.blocks[:depth], x, layout)

    def read(self, tokens: Tensor, layout: TokenLayout) -> Tensor:
        return log_odds(self.head(text_vectors(tokens, layout)), self.softmax)

    def call(self, ids: Tensor) -> Tensor:
        layout = Packed(ids, self.shape.heads)
        return self.read(self.tokens(layout), layout)

    def compute_output_spec(self, ids: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((ids.shape[0], self.head.units), "float32")

    def get_config(self) -> dict[str, Any]:
        own = {"shape": list(self.shape), "outputs": self.head.units, "softmax": self.softmax}
        return {**own, "name": self.name}
