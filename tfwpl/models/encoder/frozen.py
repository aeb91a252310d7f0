"""The output of the encoder's frozen layers for each text, computed once and kept."""

import tempfile
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from tfwpl.console import progress
from tfwpl.models.encoder.bert import Bert
from tfwpl.models.encoder.blocks import apply_blocks
from tfwpl.models.encoder.layouts import Packed, TokenLayout
from tfwpl.models.gradient_descent.learner import IDS
from tfwpl.text.tokenizer import Tokens

_TOKENS_A_CALL = 2048  # More would not fit in a processor's cache.


def compiled(function: Callable[[tf.Tensor], object]) -> Callable[[np.ndarray], tf.Tensor]:
    return tf.function(function, input_signature=[IDS], autograph=False)


def batches_by_length(tokens: Tokens) -> Iterator[np.ndarray]:
    """The texts' numbers, a few at a time, in order of length."""
    order = np.argsort(tokens.lengths, kind="stable")
    edges = np.flatnonzero(np.diff(tokens.lengths[order].cumsum() // _TOKENS_A_CALL)) + 1
    with progress(total=tokens.count, desc="encoder", unit="text") as bar:
        for rows in np.split(order, edges) if tokens.count else ():
            yield rows
            bar.update(len(rows))


class Frozen:
    """One pass of the untuned encoder over some texts.

    It keeps their vectors, for the head's first weights. With `cache`, it also keeps the output of
    the lowest `depth` blocks in a temporary file, and a token's id is then its place there.
    """

    def __init__(
        self, model: Bert, texts: Sequence[str], tokens: Tokens, depth: int, cache: bool
    ) -> None:
        self._model, self._depth, self._store = model, depth, None
        self._row_of = {text: row for row, text in enumerate(texts)}
        self._tokens, width = tokens, model.shape.width
        # ModernBERT's blocks do not normalise their output, which comes near float16's limit.
        dtype = "float32" if model.shape.rotary_bases else "float16"
        if cache:
            places = np.arange(1, len(tokens.ids) + 1, dtype=np.int32)
            self._tokens = Tokens(places, tokens.offsets, 0)

        @compiled
        def first_pass(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            layout = Packed(ids, model.shape.heads)
            below = model.tokens(layout, depth)
            above = apply_blocks(model.blocks[depth:], below, layout)
            return tf.cast(below, dtype), model.pooling.vectors(above, layout)

        self._vectors = np.empty((tokens.count, model.pooling.width), np.float32)
        with tempfile.TemporaryFile() as file:
            for rows in batches_by_length(tokens):
                below, self._vectors[rows] = map(np.asarray, first_pass(tokens.padded(rows)))
                # Written, not mapped: a full disk is then an error, and not a crash.
                parts = np.split(below, tokens.lengths[rows].cumsum()[:-1])
                for row, part in zip(rows, parts, strict=True) if cache else ():
                    file.seek(int(tokens.offsets[row]) * part[0].nbytes)
                    file.write(part.tobytes())
            if cache:
                file.flush()
                self._store = np.memmap(file, dtype, "r", shape=(len(tokens.ids), width))

    def has(self, texts: Sequence[str]) -> bool:
        return all(text in self._row_of for text in texts)

    def _rows(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._row_of[text] for text in texts], int)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        return self._vectors[self._rows(texts)]

    def tokens(self, texts: Sequence[str]) -> Tokens:
        return self._tokens.take(self._rows(texts))

    def below(self, layout: TokenLayout) -> tf.Tensor:
        """The frozen blocks' output, for a layout of `tokens`."""
        if (store := self._store) is None:
            return self._model.tokens(layout, self._depth)
        found = tf.numpy_function(lambda ids: store[ids - 1], [layout.ids], store.dtype)
        return tf.cast(tf.ensure_shape(found, [None, store.shape[1]]), tf.float32)
