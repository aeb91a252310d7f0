"""A user's dataset as a `tf.data.Dataset` of single rows."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.batches.from_python import from_python
from tfwpl.errors import InputError
from tfwpl.keras_data import as_rows, dense_rows, map_leaves

_ELEMENTS_TO_COMPARE = 100


def from_py_dataset(source: keras.utils.PyDataset) -> tf.data.Dataset:
    if source.num_batches is None:
        raise InputError("The dataset repeats for ever, so its labels cannot be counted.")

    def batch(index: int) -> Any:
        given = source[int(index)]
        return map_leaves(np.asarray, dense_rows(as_rows(*given), slice(None))[: len(given)])

    first = batch(0)
    specs = [
        tf.TensorSpec([None, *leaf.shape[1:]], tf.string if leaf.dtype == object else leaf.dtype)
        for leaf in tf.nest.flatten(first)
    ]
    flat = from_python(lambda index: tf.nest.flatten(batch(index)), source.num_batches, *specs)
    return flat.map(lambda *parts: tf.nest.pack_sequence_as(first, parts))


def _last_batching(dataset: tf.data.Dataset) -> str:
    """The pipeline's last step that batches or unbatches. tf.data has no public way to ask."""
    name = type(dataset).__name__.lower()
    if "batch" in name or "groupbywindow" in name:
        return name
    return next(filter(None, map(_last_batching, getattr(dataset, "_inputs", list)())), "")


def _holds_batches(dataset: tf.data.Dataset) -> bool:
    shapes = [leaf.shape for leaf in tf.nest.flatten(dataset.element_spec)]
    if not all(shape.rank for shape in shapes) or len({shape[0] for shape in shapes} - {None}) > 1:
        return False
    if step := _last_batching(dataset):
        return "unbatch" not in step
    if any(shape[0] is not None for shape in shapes):
        return False
    # A generator's batches are equally long, but for the last. Sequences are not.
    lengths = [tf.nest.flatten(y)[0].shape[0] for _, y, *_ in dataset.take(_ELEMENTS_TO_COMPARE)]
    return len(set(lengths[:-1])) <= 1 and lengths[-1:] <= lengths[:1]


def with_usable_labels(dataset: tf.data.Dataset, ignore_class: int | None) -> tf.data.Dataset:
    """Booleans become 0 and 1 where they may meet `class_weight`, or be padded with `ignore_class`.

    Keras cannot apply `class_weight` to a dataset's booleans, and takes none beside sample weights.
    """
    if len(dataset.element_spec) == 3 and ignore_class is None:
        return dataset

    def as_numbers(labels: tf.Tensor) -> tf.Tensor:
        return tf.cast(labels, tf.int32) if labels.dtype == tf.bool else labels

    return dataset.map(lambda x, y, *weights: (x, map_leaves(as_numbers, y), *weights))


def rows_of(dataset: tf.data.Dataset, batched: bool | None) -> tf.data.Dataset:
    spec = dataset.element_spec
    if not isinstance(spec, tuple) or len(spec) not in (2, 3):
        raise InputError("The dataset must hold `(x, y)` or `(x, y, sample_weight)`.")
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The dataset repeats for ever. Call `.repeat()` on the result instead.")
    if _holds_batches(dataset) if batched is None else batched:
        dataset = dataset.unbatch()

    def dense(leaf: Any) -> Any:
        return tf.sparse.to_dense(tf.sparse.reorder(leaf)) if hasattr(leaf, "dense_shape") else leaf

    dataset = dataset.map(lambda x, *rest: (x, *map_leaves(dense, rest)))
    if any(leaf.shape.rank is None for leaf in tf.nest.flatten(dataset.element_spec)):
        raise InputError("The dataset's shapes are unknown. Set them with `tf.ensure_shape`.")
    return dataset
