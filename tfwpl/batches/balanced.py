"""`balanced_batches`, for arrays. `streams.py` does the same for a dataset."""

import itertools
import math
import random
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from tfwpl.batches.datasets import from_py_dataset, rows_of, with_usable_labels
from tfwpl.batches.from_python import from_python
from tfwpl.batches.label_presence import Outputs
from tfwpl.batches.samplers import balanced_epoch
from tfwpl.batches.streams import balanced_stream
from tfwpl.errors import InputError, check_integer, checked_ignore_class
from tfwpl.keras_data import BALANCED_MARK, as_rows, map_leaves


class _Gatherer:
    """One array, from which a graph takes rows."""

    def __init__(self, array: Any, keep_sparse: bool = False) -> None:
        self._keep_sparse = keep_sparse
        if sparse.issparse(array):
            array = array.sorted_indices()
            self._width = array.shape[1]
            self._parts = [
                tf.RaggedTensor.from_row_splits(part, array.indptr.astype(np.int64), validate=False)
                for part in (array.indices, array.data)
            ]
        else:
            self._parts = [array if tf.is_tensor(array) else tf.constant(array)]

    def __call__(self, rows: tf.Tensor) -> Any:
        parts = [tf.gather(part, rows) for part in self._parts]
        if len(parts) == 1:
            return parts[0]
        columns, values = parts
        places = tf.stack([columns.value_rowids(), tf.cast(columns.values, tf.int64)], axis=1)
        batch = tf.SparseTensor(places, values.values, (rows.shape[0], self._width))
        return batch if self._keep_sparse else tf.sparse.to_dense(batch)


def _balanced_arrays(
    arrays: tuple[Any, Any, Any], outputs: Outputs, batch_size: int, min_positives: int, seed: int
) -> tf.data.Dataset:
    x, y, weights = arrays
    outputs.tally(y, weights)
    outputs.finish()
    targets, passes = outputs.presence(y, weights), itertools.count()

    def one_pass(_: int) -> list[np.ndarray]:
        rng = np.random.default_rng([seed, next(passes)])
        batches = balanced_epoch(targets, batch_size, min_positives, rng, outputs.of_labels)
        return [np.stack(batches).astype(np.int64)]

    gatherers = (
        map_leaves(lambda array: _Gatherer(array, keep_sparse=True), x),
        *map_leaves(_Gatherer, (y,) if weights is None else (y, weights)),
    )
    steps = math.ceil(outputs.rows / batch_size)
    return (
        from_python(one_pass, 1, tf.TensorSpec([steps, batch_size], tf.int64))
        .unbatch()
        .map(lambda rows: map_leaves(lambda gather: gather(rows), gatherers))
    )


def balanced_batches(
    x: Any,
    y: Any = None,
    *,
    batch_size: int = 64,
    min_positives: int = 8,
    seed: int | None = None,
    sample_weight: Any = None,
    ignore_class: int | None = None,
    batched: bool | None = None,
) -> tf.data.Dataset:
    """Batches in which rare labels always have positives, for `model.fit(..., shuffle=False)`.

    Each batch reserves `min_positives` places, which cycle through the shuffled positives. With
    several rare labels the places rotate among them. A label that is already more common keeps
    its share. One pass has `ceil(rows / batch_size)` full batches, and each is drawn anew.

    Args:
        x: An array, a DataFrame, a sparse matrix, a list of texts, or a list or dict of those. Or,
            without `y`, a finite `tf.data.Dataset` of `(x, y)` or `(x, y, sample_weight)`, which
            need not fit in memory.
        y: Binary labels, a matrix of them, or class ids; or a list or dict of those, one an output.
            Where there is one label a token or pixel, a row counts as a positive if any of them is.
            Without sample weights, booleans come out as 0 and 1, so that `class_weight` applies.
        ignore_class: A value in `y`, such as 255, that means "no label". A -1 beside 0 and 1
            is refused without it.
        batched: Whether a dataset holds batches, not rows. By default that is inferred.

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
    ignore_class = checked_ignore_class(ignore_class)
    # Python's generator is the one that `keras.utils.set_random_seed` sets.
    seed = random.getrandbits(63) if seed is None else seed
    check_integer("seed", seed, 0)
    outputs, options = Outputs(ignore_class), (batch_size, min_positives, int(seed))
    if isinstance(x, keras.utils.PyDataset):
        x, batched = from_py_dataset(x), True
    if not isinstance(x, tf.data.Dataset):
        batches = _balanced_arrays(as_rows(x, y, sample_weight), outputs, *options)
        batches = with_usable_labels(batches, ignore_class)
    elif y is None and sample_weight is None:
        rows = with_usable_labels(rows_of(x, batched), ignore_class)
        batches = balanced_stream(rows, outputs, *options)
    else:
        raise InputError("A dataset carries its own labels and weights. Give no `y` beside it.")
    steps = math.ceil(outputs.rows / batch_size)
    batches = batches.apply(tf.data.experimental.assert_cardinality(steps)).prefetch(2)
    setattr(batches, BALANCED_MARK, True)
    return batches
