"""From a text's token vectors to its one vector."""

from collections.abc import Sequence
from typing import Any

from keras import layers, ops

from tfwpl.models.encoder.layouts import TokenLayout
from tfwpl.pairwise.problem import Tensor

MODES = ("mean", "cls", "mean_sqrt_len_tokens")


def _unit(vectors: Tensor) -> Tensor:
    return vectors * ops.rsqrt(ops.sum(vectors * vectors, axis=1, keepdims=True) + 1e-12)


class Pooling(layers.Layer):
    """Pools in float32, applies a model's further modules, and scales the result to length 1.

    Each of `projections` is a fixed dense layer: its width, its activation, and whether its input
    is scaled to length 1 first.
    """

    def __init__(self, width: int, mode: str, projections: Sequence[Sequence[Any]]) -> None:
        super().__init__(dtype="float32")
        self.mode, self.projections = mode, [list(each) for each in projections]
        self.denses = []
        for units, activation, _ in projections:
            layer = layers.Dense(units, activation, trainable=False, dtype="float32")
            layer.build((None, width))
            self.denses.append(layer)
            width = units
        self.width = width
        self.built = True

    @property
    def is_a_sum(self) -> bool:
        """Whether a text's vector points along the sum of its tokens' vectors."""
        return self.mode != "cls" and not self.denses

    def vectors(self, tokens: Tensor, layout: TokenLayout) -> Tensor:
        tokens = ops.cast(tokens, "float32")
        if self.mode == "cls":
            tokens *= ops.cast(ops.equal(layout.places, 0), "float32")[:, None]
        x = layout.total(tokens)
        if self.denses and self.mode != "cls":  # Otherwise the scale makes no difference.
            lengths = ops.maximum(layout.total(ops.ones_like(tokens[:, :1])), 1)
            x /= lengths if self.mode == "mean" else ops.sqrt(lengths)
        for layer, (*_, takes_unit) in zip(self.denses, self.projections, strict=True):
            x = layer(_unit(x) if takes_unit else x)
        return _unit(x)
