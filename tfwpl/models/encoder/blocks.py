"""The two kinds of transformer block that the supported architectures are made of."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from keras import layers, ops

from tfwpl.models.encoder.layouts import MASKED, TokenLayout
from tfwpl.models.token_ops import look_up
from tfwpl.pairwise.problem import Tensor


class Shape(NamedTuple):
    """A stored model lists these in order, so a new field goes last and has a default."""

    vocabulary: int
    positions: int  # The most tokens that a text can have.
    depth: int
    width: int
    heads: int
    inner: int
    epsilon: float
    placeless_id: int | None = None  # RoBERTa and MPNet count places without their padding token.
    reach: int = 0  # MPNet biases attention by distance, alike for all beyond this one.
    rotary_bases: Sequence[float] = ()  # ModernBERT's, one a block.
    windows: Sequence[int | None] = ()  # How far each of ModernBERT's blocks sees to either side.


def dense(inputs: int, outputs: int, dtype: Any, bias: bool = True) -> layers.Dense:
    layer = layers.Dense(outputs, use_bias=bias, kernel_initializer="zeros", dtype=dtype)
    layer.build((None, inputs))
    return layer


def norm(shape: Shape, dtype: Any) -> layers.LayerNormalization:
    has_bias = not shape.rotary_bases
    layer = layers.LayerNormalization(epsilon=shape.epsilon, center=has_bias, dtype=dtype)
    layer.build((None, shape.width))
    return layer


class Block(layers.Layer):
    """BERT's block, which normalises after each residual sum."""

    def __init__(self, shape: Shape, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self._reach = shape.reach
        if shape.reach:  # One table is pretrained for all blocks. Like the embeddings, it is fixed.
            table = 2 * shape.reach + 1, shape.heads
            self.by_distance = self.add_weight(table, "zeros", trainable=False, autocast=False)
        self.query, self.key, self.value, self.merge = (
            dense(shape.width, shape.width, dtype) for _ in range(4)
        )
        self.attention_norm = norm(shape, dtype)
        self.expand = dense(shape.width, shape.inner, dtype)
        self.contract = dense(shape.inner, shape.width, dtype)
        self.output_norm = norm(shape, dtype)
        self.built = True

    def _bias(self, distances: Tensor) -> Tensor:
        rows = ops.clip(distances, -self._reach, self._reach) + self._reach
        return ops.transpose(look_up(self.by_distance, rows), (2, 0, 1))

    def call(self, x: Tensor, layout: TokenLayout) -> Tensor:
        bias = self._bias if self._reach else None
        mixed = layout.attend(self.query(x), self.key(x), self.value(x), bias)
        x = self.attention_norm(x + self.merge(mixed))
        return self.output_norm(x + self.contract(ops.gelu(self.expand(x), approximate=False)))


class RotaryBlock(layers.Layer):
    """ModernBERT's block: normalised inputs, rotary positions, a gate, and no biases.

    The residual sums grow into the tens of thousands, so they stay in float32.
    """

    def __init__(self, shape: Shape, number: int, dtype: str) -> None:
        super().__init__(dtype=dtype, autocast=False)
        self._heads, self._window = shape.heads, shape.windows[number]
        size = shape.width // shape.heads
        self._rates = np.float32(shape.rotary_bases[number] ** -(np.arange(0, size, 2) / size))
        # The first block's input is normalised already, and the last one's output is the model's.
        self.attention_norm = norm(shape, "float32") if number else None
        self.query, self.key, self.value, self.merge = (
            dense(shape.width, shape.width, dtype, bias=False) for _ in range(4)
        )
        self.inner_norm = norm(shape, "float32")
        self.expand, self.gate = (dense(shape.width, shape.inner, dtype, False) for _ in range(2))
        self.contract = dense(shape.inner, shape.width, dtype, bias=False)
        self.output_norm = norm(shape, "float32") if number == shape.depth - 1 else None
        self.built = True

    def _rotated(self, x: Tensor, places: Tensor) -> Tensor:
        angles = ops.cast(places, "float32")[:, None, None] * self._rates
        cos, sin = ops.cast(ops.cos(angles), x.dtype), ops.cast(ops.sin(angles), x.dtype)
        low, high = ops.split(ops.reshape(x, (-1, self._heads, 2 * self._rates.size)), 2, axis=2)
        turned = ops.concatenate([low * cos - high * sin, high * cos + low * sin], axis=2)
        return ops.reshape(turned, (-1, x.shape[-1]))

    def _bias(self, distances: Tensor) -> Tensor:
        return ops.where(ops.abs(distances) <= self._window, 0.0, MASKED)

    def call(self, x: Tensor, layout: TokenLayout) -> Tensor:
        seen = self.attention_norm(x) if self.attention_norm else x
        query, key = (self._rotated(part(seen), layout.places) for part in (self.query, self.key))
        bias = None if self._window is None else self._bias
        x += ops.cast(self.merge(layout.attend(query, key, self.value(seen), bias)), "float32")
        seen = self.inner_norm(x)
        inner = ops.gelu(self.expand(seen), approximate=False) * self.gate(seen)
        x += ops.cast(self.contract(inner), "float32")
        return self.output_norm(x) if self.output_norm else x


def top_blocks(shape: Shape, count: int, dtype: str) -> list[layers.Layer]:
    """An encoder's last `count` blocks, without their pretrained weights."""
    numbers = range(shape.depth - count, shape.depth)
    if shape.rotary_bases:
        return [RotaryBlock(shape, number, dtype) for number in numbers]
    return [Block(shape, dtype) for _ in numbers]


def apply_blocks(blocks: Sequence[layers.Layer], x: Tensor, layout: TokenLayout) -> Tensor:
    for block in blocks:
        x = block(x, layout=layout)
    return x
