"""Feeding batches to a model through tf.data."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.data.samplers import balanced_epoch
from tfwpl.errors import InputError, check_integer
from tfwpl.metrics.arrays import read_targets, to_numpy
from tfwpl.text.tokenizer import Tokens


def _from_python(
    make: Callable[[int], Sequence[np.ndarray]], count: int, *specs: tf.TensorSpec
) -> tf.data.Dataset:
    """`make(0)`, `make(1)` and so on, called anew on each pass.

    Not `Dataset.from_generator`: that makes glibc map every block over 128 kB afresh for the rest
    of the process, and the page faults nearly double the time of a training step.
    """

    def element(index: tf.Tensor) -> tuple[tf.Tensor, ...]:
        arrays = tf.numpy_function(make, [index], [spec.dtype for spec in specs])
        return tuple(
            tf.ensure_shape(array, spec.shape)
            for array, spec in zip(tf.nest.flatten(arrays), specs, strict=True)
        )

    return tf.data.Dataset.range(count).map(tf.autograph.experimental.do_not_convert(element))


def token_batches(
    tokens: Tokens, targets: np.ndarray, plan: Sequence[np.ndarray]
) -> tf.data.Dataset:
    """`(ids, targets)` for each batch of row numbers, padded to that batch's longest text."""
    return _from_python(
        lambda step: (tokens.padded(plan[step]), targets[plan[step]].astype(np.float32)),
        len(plan),
        tf.TensorSpec([None, None], tf.int32),
        tf.TensorSpec([None, targets.shape[1]], tf.float32),
    ).prefetch(2)


def as_tensors(inputs: Any) -> Any:
    """Tuples and dicts are structures of arrays; so is a list of arrays, as in `fit`."""
    if isinstance(inputs, dict):
        return {name: as_tensors(value) for name, value in inputs.items()}
    holds_arrays = isinstance(inputs, list) and any(getattr(x, "ndim", 0) for x in inputs[:1])
    if isinstance(inputs, tuple) or holds_arrays:
        return tuple(map(as_tensors, inputs))
    if isinstance(inputs, list) and all(isinstance(item, str) for item in inputs):
        return tf.constant(inputs)
    if tf.is_tensor(inputs):
        return inputs
    array = to_numpy(inputs)
    return tf.constant(array.astype(keras.config.floatx()) if array.dtype == np.float64 else array)


def balanced_batches(
    x: Any,
    y: Any,
    *,
    batch_size: int = 64,
    min_positives: int = 8,
    seed: int | None = None,
    sample_weight: Any = None,
) -> tf.data.Dataset:
    """Batches in which rare labels always have positives, for `model.fit`.

    Each batch reserves `min_positives` places, which cycle through the shuffled positives. With
    several rare labels the places rotate among them. A label that is already more common keeps
    its share. One pass has `ceil(rows / batch_size)` full batches, and each is drawn anew.

    Args:
        x: An array, a list of texts, or a tuple or dict of arrays.
        y: Binary labels, a matrix of them, or class ids. Where there is one label a token or
            pixel, a row counts as a positive if any of them is.

    >>> x, y = np.zeros((640, 3)), np.arange(640) < 5
    >>> {int(labels.numpy().sum()) for _, labels in balanced_batches(x, y, seed=0)}
    {8}
    """
    check_integer("batch_size", batch_size, 2)
    check_integer("min_positives", min_positives, 1)
    if min_positives >= batch_size:
        raise InputError(
            "`min_positives` must leave room for negatives. "
            f"Received: min_positives={min_positives}, batch_size={batch_size}"
        )
    labels = to_numpy(y)
    per_token_ids = labels.ndim > 1 and labels.dtype.kind in "iuf" and labels.max(initial=0) > 1
    targets = read_targets(labels.reshape(-1) if per_token_ids else labels)
    targets = targets.reshape(len(labels), -1, targets.shape[1]).max(axis=1)
    if not targets.any():
        raise InputError(f"`y` has no positives among its {len(labels):,} rows.")

    arrays = as_tensors((x, labels) if sample_weight is None else (x, labels, sample_weight))
    sizes = [array.shape[0] for array in tf.nest.flatten(arrays)]
    if set(sizes) != {len(labels)}:
        raise InputError(f"`x` and `y` must have the same number of rows. Received: {sizes}")

    # Python's generator is the one that `keras.utils.set_random_seed` sets.
    entropy, passes = random.getrandbits(63) if seed is None else seed, itertools.count()

    def one_pass(_: int) -> list[np.ndarray]:
        rng = np.random.default_rng([entropy, next(passes)])
        return [np.stack(balanced_epoch(targets, batch_size, min_positives, rng))]

    steps = math.ceil(len(labels) / batch_size)
    signature = tf.TensorSpec([steps, batch_size], tf.int64)
    return (
        _from_python(one_pass, 1, signature)
        .unbatch()
        .apply(tf.data.experimental.assert_cardinality(steps))
        .map(lambda rows: tf.nest.map_structure(lambda array: tf.gather(array, rows), arrays))
        .prefetch(2)
    )
