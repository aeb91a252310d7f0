"""The output of the encoder's frozen layers for each passage, computed when it is first needed."""

import tempfile
import weakref
from collections.abc import Callable, Iterator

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
    """The passages' numbers, a few at a time, in order of length."""
    order = np.argsort(tokens.lengths, kind="stable")
    edges = np.flatnonzero(np.diff(tokens.lengths[order].cumsum() // _TOKENS_A_CALL)) + 1
    if tokens.count:
        with progress(total=tokens.count, desc="encoder", unit="text") as bar:
            for rows in np.split(order, edges):
                yield rows
                bar.update(len(rows))


def in_batches(
    function: Callable[[np.ndarray], tf.Tensor], tokens: Tokens, width: int
) -> np.ndarray:
    results = np.empty((tokens.count, width), np.float32)
    for rows in batches_by_length(tokens):
        results[rows] = function(tokens.padded(rows))
    return results


def _keys(tokens: Tokens) -> list[bytes]:
    return [ids.tobytes() for ids in np.split(tokens.ids, tokens.offsets[1:])[:-1]]


def _new(keys: list[bytes], known: dict) -> np.ndarray:
    """One place of each key that is not known yet."""
    return np.array(list({key: n for n, key in enumerate(keys) if key not in known}.values()), int)


class Frozen:
    """The lowest `depth` blocks. With `cache`, their output is kept in a temporary file."""

    def __init__(self, model: Bert, depth: int, cache: bool) -> None:
        self._model, self._depth, self._cache = model, depth, cache
        # ModernBERT's blocks do not normalise their output, which comes near float16's limit.
        self._dtype = dtype = "float32" if model.shape.rotary_bases else "float16"
        self._place_of: dict[bytes, int] = {}
        self._untuned: dict[bytes, np.ndarray] = {}
        self._store = np.zeros((0, model.shape.width), dtype)
        if cache:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as this does.
            weakref.finalize(self, self._file.close)

        def vectors(ids: tf.Tensor) -> tf.Tensor:
            layout = Packed(ids, model.shape.heads)
            above = apply_blocks(model.blocks[depth:], self.below(layout), layout)
            return model.pooling.vectors(above, layout)

        self._lower = compiled(
            lambda ids: tf.cast(model.tokens(Packed(ids, model.shape.heads), depth), dtype)
        )
        self._vectors = compiled(vectors)

    def placed(self, tokens: Tokens) -> Tokens:
        """The tokens as `below` takes them. With the cache, an id is a token's place in it."""
        if not self._cache:
            return tokens
        keys, count = _keys(tokens), len(self._store)
        new = tokens.take(places := _new(keys, self._place_of))
        for rows in batches_by_length(new):
            # Written, not mapped: a full disk is then an error, and not a crash.
            self._file.write(self._lower(new.padded(rows)).numpy().tobytes())
            for row, length in zip(places[rows], new.lengths[rows].tolist(), strict=True):
                self._place_of[keys[row]], count = count, count + length
        if new.count:
            self._file.flush()
            self._store = np.memmap(
                self._file, self._dtype, "r", shape=(count, self._store.shape[1])
            )
            self._file.seek(0, 2)
        shifts = np.array([self._place_of[key] for key in keys], int) - tokens.offsets[:-1]
        ids = np.repeat(shifts, tokens.lengths) + np.arange(1, len(tokens.ids) + 1)
        return Tokens(ids.astype(np.int32), tokens.offsets, 0)

    def below(self, layout: TokenLayout) -> tf.Tensor:
        """The frozen blocks' output, for a layout of `placed` tokens."""
        if not self._cache:
            return self._model.tokens(layout, self._depth)
        found = tf.numpy_function(lambda ids: self._store[ids - 1], [layout.ids], self._dtype)
        return tf.cast(tf.ensure_shape(found, [None, self._model.shape.width]), tf.float32)

    def vectors(self, tokens: Tokens) -> np.ndarray:
        """The passages' vectors, with the blocks above as they are now."""
        return in_batches(self._vectors, self.placed(tokens), self._model.pooling.width)

    def untuned_vectors(self, tokens: Tokens) -> np.ndarray:
        """`vectors`, kept for later calls. Call it only while no block is tuned."""
        places = _new(keys := _keys(tokens), self._untuned)
        found = self.vectors(tokens.take(places))
        self._untuned.update(zip((keys[n] for n in places), found, strict=True))
        return np.array([self._untuned[key] for key in keys]).reshape(-1, found.shape[1])
