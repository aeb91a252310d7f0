"""Convolution and max pooling over text, with far less arithmetic than Conv1D spends.

Padding is skipped, and only the batch's distinct tokens are multiplied by the filters: a window
is then a sum of looked-up rows. Only each filter's winning window has a gradient, so the
backward pass is two small sparse products.

The windows of a large batch are dealt into lanes, each of one text, and a loop takes one window of
every lane at a time. So the responses in hand stay in the processor's cache at any length.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import tensorflow as tf

from tfwpl.models.token_ops import end_to_end
from tfwpl.text.words import row_numbers

_LANES = 4096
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
    windows: tf.Tensor  # (steps, widest, lanes): places in `tokens`. A short lane repeats its last.
    text_of_lane: tf.Tensor
    texts: tf.Tensor
    has_tokens: tf.Tensor


def _pack(ids: tf.Tensor, widest: int) -> _Packing:
    ids, text, texts = end_to_end(ids)
    tokens, places = tf.unique(tf.pad(ids, [[1, widest]]))
    starts = tf.cast(tf.where(ids)[:, 0], tf.int32)
    edges = tf.searchsorted(tf.gather(text, starts), tf.range(texts + 1))
    steps = tf.size(starts) // _LANES + 1
    lanes = tf.ragged.range(edges[:-1], edges[1:], steps, row_splits_dtype=tf.int32)
    owner = row_numbers(lanes.row_splits)
    window = tf.minimum(lanes.values + tf.range(steps)[:, None], tf.gather(edges[1:], owner) - 1)
    read = tf.gather(starts, window)[:, None] + tf.range(widest)[:, None]
    end = tf.gather(tf.searchsorted(text, tf.range(texts), side="right"), owner)
    windows = tf.where(read < end, tf.gather(places, read + 1), 0)
    return _Packing(tokens, windows, owner, texts, (edges[1:] > edges[:-1])[:, None])


def _products(vectors: tf.Tensor, kernel: tf.Tensor, width: int) -> tf.Tensor:
    """`(token, offset, filter)`: what a token adds to a window, at that offset."""
    products = tf.cast(tf.matmul(vectors, kernel, transpose_b=True), tf.float32)
    return tf.stop_gradient(tf.reshape(products, [-1, width, kernel.shape[0] // width]))


def _peaks(packing: _Packing, products: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each filter's largest response in each lane, and in each text."""
    width, filters = products.shape[1:]
    table = tf.reshape(products, [-1, filters])
    rows = packing.windows[:, :width] * width + tf.range(width)[:, None]

    def responses(step: tf.Tensor | int) -> tf.Tensor:
        return tf.add_n([tf.gather(table, each) for each in tf.unstack(rows[step], width)])

    _, of_lanes = tf.while_loop(
        lambda step, _: step < tf.shape(rows)[0],
        lambda step, best: (step + 1, tf.maximum(best, responses(step))),
        (tf.constant(1), responses(0)),
        parallel_iterations=2,
    )
    peaks = tf.math.segment_max(of_lanes, packing.text_of_lane)
    return of_lanes, tf.pad(peaks, [[0, packing.texts - tf.shape(peaks)[0]], [0, 0]])


def _true_places(flags: tf.Tensor, group: int) -> tf.Tensor:
    """`tf.where` for a few flags among millions: it is quicker to scan them four at a time."""
    if group == 1:
        return tf.cast(tf.where(flags)[:, 0], tf.int32)
    flags = tf.reshape(flags, [-1, group])
    groups = _true_places(tf.bitcast(tf.cast(flags, tf.int8), tf.int32), 1)
    found = _true_places(tf.reshape(tf.gather(flags, groups), [-1]), 1)
    return tf.gather(groups, found // group) * group + found % group


def _winners(packing: _Packing, responses: tf.Tensor, peaks: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The filter, the text and the first lane that reaches it, for each peak that is not NaN."""
    lanes, filters = tf.shape(responses)[0], responses.shape[1]
    is_winner = tf.equal(responses, tf.gather(peaks, packing.text_of_lane))
    found = _true_places(tf.reshape(is_winner, [-1]), 4 if filters % 4 == 0 else 1)
    lane = found // filters
    peak = found % filters * packing.texts + tf.gather(packing.text_of_lane, lane)
    first = tf.math.unsorted_segment_min(lane, peak, tf.size(peaks))
    peak = tf.cast(tf.where(first < lanes)[:, 0], tf.int32)
    return peak // packing.texts, peak % packing.texts, tf.gather(first, peak)


def _best_steps(
    packing: _Packing, products: tf.Tensor, unit: tf.Tensor, lane: tf.Tensor
) -> tf.Tensor:
    """Where in its lane each winner is. Only its own filter's responses are worked out again."""
    width, filters = products.shape[1:]
    rows = tf.gather(packing.windows[:, :width], lane, axis=2) * width + tf.range(width)[:, None]
    parts = tf.gather(tf.reshape(products, [-1]), rows * filters + unit)
    return tf.argmax(tf.add_n(tf.unstack(parts, width, axis=1)), axis=0, output_type=tf.int32)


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
        products = _products(vectors, kernel, width)
        responses, peaks = _peaks(packing, products)
        pooled = tf.where(packing.has_tokens, tf.nn.relu(peaks + tf.cast(bias, tf.float32)), 0.0)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            upstream = tf.where(pooled > 0, tf.cast(upstream, tf.float32), 0.0)
            # No winner is sought for a filter that dropout or ReLU closed.
            sought = tf.where(tf.not_equal(upstream, 0), peaks, float("nan"))
            unit, text, lane = _winners(packing, responses, sought)
            step = _best_steps(packing, products, unit, lane)
            kernel_row = tf.range(width)[:, None] * filters + unit
            offsets = step * tf.shape(packing.windows)[1] + tf.range(width)[:, None]
            places = offsets * tf.size(packing.text_of_lane) + lane
            token = tf.gather(tf.reshape(packing.windows, [-1]), places)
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
