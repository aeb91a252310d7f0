"""Convolution and max pooling over text, with far less arithmetic than Conv1D spends.

Padding is skipped, and only the batch's distinct tokens are multiplied by the filters: a window
is then a sum of looked-up rows. Only each filter's winning window has a gradient, so the
backward pass is two small sparse products.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import tensorflow as tf

_FORWARD_ONLY = ContextVar("forward_only", default=False)


@contextlib.contextmanager
def forward_only() -> Iterator[None]:
    """Trace without the custom gradient, which TensorFlow warns of whenever a SavedModel loads."""
    before = _FORWARD_ONLY.set(True)
    try:
        yield
    finally:
        _FORWARD_ONLY.reset(before)


class _Packing(NamedTuple):
    tokens: tf.Tensor  # The distinct ids; the first is padding.
    windows: tf.Tensor  # (widest, windows): places in `tokens`.
    text_of_window: tf.Tensor
    texts: tf.Tensor
    has_tokens: tf.Tensor


def _pack(ids: tf.Tensor, widest: int) -> _Packing:
    padded = tf.pad(ids, [[0, 0], [0, widest]])
    flat = tf.concat([[0], tf.reshape(padded, [-1])], axis=0)
    tokens, places = tf.unique(flat)
    starts = tf.cast(tf.where(flat)[:, 0], tf.int32)
    windows = tf.gather(places, starts + tf.range(widest)[:, None])
    has_tokens = tf.reduce_any(ids > 0, axis=1, keepdims=True)
    text_of_window = (starts - 1) // tf.shape(padded)[1]
    return _Packing(tokens, windows, text_of_window, tf.shape(ids)[0], has_tokens)


def _true_places(flags: tf.Tensor, group: int) -> tf.Tensor:
    """`tf.where` for a few flags among millions: it is quicker to scan them four at a time."""
    if group == 1:
        return tf.cast(tf.where(flags)[:, 0], tf.int32)
    flags = tf.reshape(flags, [-1, group])
    groups = _true_places(tf.bitcast(tf.cast(flags, tf.int8), tf.int32), 1)
    found = _true_places(tf.reshape(tf.gather(flags, groups), [-1]), 1)
    return tf.gather(groups, found // group) * group + found % group


def _winners(packing: _Packing, responses: tf.Tensor, peaks: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The filter, the text and the first window that reaches it, for each peak that is not NaN."""
    windows, filters = tf.shape(responses)[0], responses.shape[1]
    is_winner = tf.equal(responses, tf.gather(peaks, packing.text_of_window))
    found = _true_places(tf.reshape(is_winner, [-1]), 4 if filters % 4 == 0 else 1)
    window = found // filters
    peak = found % filters * packing.texts + tf.gather(packing.text_of_window, window)
    first = tf.math.unsorted_segment_min(window, peak, tf.size(peaks))
    peak = tf.cast(tf.where(first < windows)[:, 0], tf.int32)
    return peak // packing.texts, peak % packing.texts, tf.gather(first, peak)


def _sparse_products(
    routes: tf.SparseTensor, vectors: tf.Tensor, kernel: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`routes.T @ kernel` and `routes @ vectors`. The CSR kernels are vectorised; COO's are not."""
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=routes.indices, values=routes.values, dense_shape=routes.dense_shape
    )
    transposed = tf.raw_ops.SparseMatrixTranspose(input=matrix, type=tf.float32)
    return (
        tf.raw_ops.SparseMatrixMatMul(a=transposed, b=tf.cast(kernel, tf.float32)),
        tf.raw_ops.SparseMatrixMatMul(a=matrix, b=tf.cast(vectors, tf.float32)),
    )


def _pool(packing: _Packing, vectors: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    width, filters, size = kernel.shape

    def pool(vectors: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        # Row `token * width + offset` is what that token adds to a window, at that offset.
        products = tf.cast(tf.matmul(vectors, kernel, transpose_b=True), tf.float32)
        products = tf.reshape(products, [-1, filters])
        responses = tf.add_n(
            [tf.gather(products, packing.windows[n] * width + n) for n in range(width)]
        )
        peaks = tf.math.segment_max(responses, packing.text_of_window)
        peaks = tf.pad(peaks, [[0, packing.texts - tf.shape(peaks)[0]], [0, 0]])
        pooled = tf.where(packing.has_tokens, tf.nn.relu(peaks + tf.cast(bias, tf.float32)), 0.0)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            upstream = tf.where(pooled > 0, tf.cast(upstream, tf.float32), 0.0)
            # No winner is sought for a filter that dropout or ReLU closed.
            sought = tf.where(tf.not_equal(upstream, 0), peaks, float("nan"))
            unit, text, window = _winners(packing, responses, sought)
            kernel_row = tf.range(width)[:, None] * filters + unit
            token = tf.gather(packing.windows[:width], window, axis=1)
            routes = tf.SparseTensor(
                tf.cast(tf.reshape(tf.stack([kernel_row, token], axis=-1), [-1, 2]), tf.int64),
                tf.tile(tf.gather(tf.reshape(upstream, [-1]), text * filters + unit), [width]),
                tf.cast(tf.stack([width * filters, tf.shape(vectors)[0]]), tf.int64),
            )
            gradients = *_sparse_products(routes, vectors, kernel), tf.reduce_sum(upstream, axis=0)
            return tuple(
                tf.ensure_shape(tf.cast(g, x.dtype), x.shape)
                for g, x in zip(gradients, (vectors, kernel, bias), strict=True)
            )

        return tf.cast(tf.ensure_shape(pooled, [None, filters]), vectors.dtype), gradient

    arguments = vectors, tf.reshape(kernel, [width * filters, size]), bias
    return pool(*arguments)[0] if _FORWARD_ONLY.get() else tf.custom_gradient(pool)(*arguments)


def packed_convolution(
    ids: tf.Tensor,
    embed: Callable[[tf.Tensor], tf.Tensor],
    kernels: Sequence[tf.Tensor],
    biases: Sequence[tf.Tensor],
) -> tf.Tensor:
    """Each filter's largest response in each text, after bias and ReLU."""
    packing = _pack(ids, max(kernel.shape[0] for kernel in kernels))
    vectors = embed(packing.tokens)
    pooled = [_pool(packing, vectors, *weights) for weights in zip(kernels, biases, strict=True)]
    return tf.concat(pooled, axis=1)
