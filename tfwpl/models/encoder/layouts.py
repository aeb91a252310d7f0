"""How a batch's tokens are laid out. Every layer but attention sees them as `(tokens, width)`."""

from collections.abc import Callable
from typing import Protocol

from keras import ops

from tfwpl.pairwise.problem import Tensor

_GROUPS = 4
MASKED = -3e4  # Twice this fits in float16.

# From each key's place less each query's, `(tokens, tokens)`, to what attention adds to its scores.
Bias = Callable[[Tensor], Tensor] | None


class TokenLayout(Protocol):
    ids: Tensor  # `(tokens,)`.
    places: Tensor  # Of each token in its text.

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Bias = None) -> Tensor: ...

    def total(self, vectors: Tensor) -> Tensor:
        """The sum over each text's tokens, `(texts, width)`."""


def _attention(query: Tensor, key: Tensor, value: Tensor, real: Tensor, bias: Bias) -> Tensor:
    """The inputs are `(texts, heads, tokens, size)`. `real` is false for padding tokens."""
    mask = ops.cast(ops.where(real, 0.0, MASKED), query.dtype)[:, None, None, :]
    scores = ops.einsum("bhqd,bhkd->bhqk", query * query.shape[-1] ** -0.5, key)
    if bias:
        places = ops.cumsum(ops.ones(ops.shape(real)[1:], "int32"))
        scores += ops.cast(bias(places[None, :] - places[:, None]), query.dtype)
    return ops.matmul(ops.softmax(scores + mask), value)


class Padded:
    """Keeps the padding, so that there are few shapes. It suits a GPU, and any Keras backend."""

    def __init__(self, ids: Tensor, heads: int) -> None:
        self._real, self._shape, self._heads = ids > 0, ops.shape(ids), heads
        self.ids = ops.reshape(ids, (-1,))
        self.places = ops.reshape(ops.maximum(ops.cumsum(self._real, 1, "int32") - 1, 0), (-1,))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Bias = None) -> Tensor:
        width = query.shape[-1]
        shape = (*self._shape, self._heads, width // self._heads)
        query, key, value = (ops.swapaxes(ops.reshape(x, shape), 1, 2) for x in (query, key, value))
        mixed = _attention(query, key, value, self._real, bias)
        return ops.reshape(ops.swapaxes(mixed, 1, 2), (-1, width))

    def total(self, vectors: Tensor) -> Tensor:
        vectors = ops.reshape(vectors, (*self._shape, vectors.shape[-1]))
        return ops.sum(vectors * ops.cast(self._real, vectors.dtype)[..., None], axis=1)


class Packed:
    """Drops the padding, which suits a CPU. Attention pads groups of texts of similar length."""

    def __init__(self, ids: Tensor, heads: int, training: bool = False) -> None:
        import tensorflow as tf

        self._heads, self._training, self._count = heads, training, tf.shape(ids)[0]
        found = tf.cast(tf.where(ids > 0), tf.int32)
        self.ids, self._text, self.places = tf.gather_nd(ids, found), found[:, 0], found[:, 1]
        lengths = tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)
        starts, order = tf.cumsum(lengths, exclusive=True), tf.argsort(lengths, stable=True)
        # Lengths have a long tail, so the groups of longer texts are smaller.
        edges = [self._count * share // 16 for share in (0, 7, 12, 15, 16)]
        self._real, sources, used = [], [], []
        for group in range(_GROUPS):
            texts = order[edges[group] : edges[group + 1]]
            own = tf.gather(lengths, texts)
            places = tf.range(tf.maximum(tf.reduce_max(own), 1))
            real = places < own[:, None]
            tokens = tf.where(real, tf.gather(starts, texts)[:, None] + places, 0)
            # Each head's part of a token is a row, so one gather both pads and transposes.
            sources.append(tf.reshape(tokens[:, None] * heads + tf.range(heads)[:, None], [-1]))
            used.append(tf.reshape(tf.tile(real[:, None], [1, heads, 1]), [-1]))
            self._real.append(real)
        self._sizes = tf.stack([tf.size(each) for each in sources])
        self._to_padded, self._used = tf.concat(sources, 0), tf.concat(used, 0)
        slots = tf.cast(tf.where(self._used)[:, 0], tf.int32)
        token_order = tf.math.invert_permutation(tf.gather(self._to_padded, slots))
        self._to_packed = tf.gather(slots, token_order)

    def _move(self, rows: Tensor, padding: bool) -> Tensor:
        """The gradient of each move is the other, where a gather's own would be a scatter."""
        import tensorflow as tf

        def backward(upstream: Tensor) -> Tensor:
            if padding:  # Masking leaves the padding's gradient at 0.
                return tf.gather(upstream, self._to_packed)
            return tf.gather(upstream, self._to_padded) * tf.cast(self._used, rows.dtype)[:, None]

        index = self._to_padded if padding else self._to_packed
        if not self._training:
            return tf.gather(rows, index)
        return tf.custom_gradient(lambda each: (tf.gather(each, index), backward))(rows)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Bias = None) -> Tensor:
        import tensorflow as tf

        width = query.shape[-1]
        size = width // self._heads
        parts = [
            tf.split(self._move(tf.reshape(each, [-1, size]), True), self._sizes, num=_GROUPS)
            for each in (query, key, value)
        ]
        mixed = []
        for real, *group in zip(self._real, *parts, strict=True):
            shape = tf.shape(real)[0], self._heads, tf.shape(real)[1], size
            query, key, value = (tf.reshape(each, shape) for each in group)
            mixed.append(tf.reshape(_attention(query, key, value, real, bias), [-1, size]))
        return tf.reshape(self._move(tf.concat(mixed, 0), False), [-1, width])

    def total(self, vectors: Tensor) -> Tensor:
        import tensorflow as tf

        return tf.math.unsorted_segment_sum(vectors, self._text, self._count)
