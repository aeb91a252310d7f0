"""An encoder of BERT's family (Devlin et al., 2019), with a linear head on each text's vector."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers, ops

from tfwpl.models.encoder.blocks import Shape, apply_blocks, dense, norm, top_blocks
from tfwpl.models.encoder.layouts import Packed, TokenLayout
from tfwpl.models.encoder.pooling import Pooling
from tfwpl.models.token_ops import look_up
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.pairwise.problem import Tensor


def with_none(logits: Tensor) -> Tensor:
    """A last column of zeros, for the class of texts that have no label."""
    return ops.pad(logits, [[0, 0], [0, 1]])


def log_odds(logits: Tensor, softmax: bool) -> Tensor:
    return against_the_rest(with_none(logits))[:, :-1] if softmax else logits


@keras.saving.register_keras_serializable("tfwpl")
class Bert(layers.Layer):
    """Maps a `Subwords` layer's ids to float32 log-odds, one a label.

    With `softmax`, a text has at most one label. The word table is never tuned, and is most of the
    weights, so it is kept in float16. `pooling` and `projections` are as in `Pooling`.
    """

    def __init__(
        self,
        shape: Sequence[Any],
        outputs: int,
        softmax: bool,
        pooling: str = "mean",
        projections: Sequence[Sequence[Any]] = (),
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.shape = shape = Shape(*shape)
        self.softmax = softmax
        fixed = {"initializer": "zeros", "trainable": False, "autocast": False}
        table = shape.vocabulary, shape.width
        self.words = self.add_weight(shape=table, dtype="float16", **fixed)
        if not shape.rotary_bases:
            rows = shape.positions + (shape.placeless_id is not None)
            self.places = self.add_weight(shape=(rows, shape.width), **fixed)
        self.norm = norm(shape, "float32")
        self.blocks = top_blocks(shape, shape.depth, "float32")
        self.pooling = Pooling(shape.width, pooling, projections)
        self.head = dense(self.pooling.width, outputs, "float32")
        self.supports_jit = False  # Its shapes depend on the data.
        self.built = True

    def _place_rows(self, layout: TokenLayout) -> Tensor:
        """A placeless token, which a text may spell out, has row 0 and is not counted."""
        if self.shape.placeless_id is None:
            return layout.places
        placeless = ops.cast(ops.equal(layout.ids, self.shape.placeless_id + 1), "int32")
        earlier = ops.cumsum(placeless) - placeless
        text_starts = ops.cumsum(ops.ones_like(placeless)) - 1 - layout.places
        return (layout.places + 1 - earlier + ops.take(earlier, text_starts)) * (1 - placeless)

    def tokens(self, layout: TokenLayout, depth: int | None = None) -> Tensor:
        """The token vectors after `depth` blocks, or after all."""
        x = ops.cast(look_up(self.words, ops.maximum(layout.ids - 1, 0)), "float32")
        if not self.shape.rotary_bases:
            x += look_up(self.places, self._place_rows(layout))
        return apply_blocks(self.blocks[:depth], self.norm(x), layout)

    def vectors(self, ids: Tensor) -> Tensor:
        layout = Packed(ids, self.shape.heads)
        return self.pooling.vectors(self.tokens(layout), layout)

    def head_logits(self, ids: Tensor) -> Tensor:
        return self.head(self.vectors(ids))

    def call(self, ids: Tensor) -> Tensor:
        return log_odds(self.head_logits(ids), self.softmax)

    def compute_output_spec(self, ids: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((ids.shape[0], self.head.units), "float32")

    def get_config(self) -> dict[str, Any]:
        own = {"shape": list(self.shape), "outputs": self.head.units, "softmax": self.softmax}
        own |= {"pooling": self.pooling.mode, "projections": self.pooling.projections}
        return {**own, "name": self.name}
