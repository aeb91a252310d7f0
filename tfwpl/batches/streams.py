"""Balanced batches from a `tf.data.Dataset` that need not fit in memory.

The dataset is read once to count its labels, and once to copy rare rows to a temporary file. Each
pass then streams it again, with rows from that file in the reserved places.
"""

import itertools
import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfwpl.batches.from_python import from_python
from tfwpl.batches.label_presence import PADDING, Outputs
from tfwpl.batches.samplers import rare_labels, reserved_rows
from tfwpl.errors import InputError
from tfwpl.keras_data import map_leaves

_ROWS_A_CHUNK = 64
_SHUFFLED_ROWS, _SHUFFLED_BYTES = 100_000, 2**27


def _batched(rows: tf.data.Dataset, size: int, padding: Callable[[int], float]) -> tf.data.Dataset:
    """Uneven rows are padded with zeros, and each output's labels with `padding(output)`."""
    specs = rows.element_spec
    if all(
        not isinstance(s, tf.TensorSpec) or s.shape.is_fully_defined()
        for s in tf.nest.flatten(specs)
    ):
        return rows.batch(size)
    zeros = list(tf.nest.map_structure(lambda spec: tf.zeros((), spec.dtype), specs))
    fills = [
        zero if zero.dtype == tf.string else tf.cast(padding(output), zero.dtype)
        for output, zero in enumerate(tf.nest.flatten(zeros[1]))
    ]
    zeros[1] = tf.nest.pack_sequence_as(zeros[1], fills)
    return rows.padded_batch(size, padding_values=tuple(zeros))


def _pack(row: Any) -> tf.Tensor:
    parts = tf.nest.flatten(row, expand_composites=True)
    return tf.io.serialize_tensor(tf.stack(list(map(tf.io.serialize_tensor, parts))))


def _unpack(record: tf.Tensor, spec: Any) -> Any:
    packed = tf.io.parse_tensor(record, tf.string)
    parts = [
        tf.ensure_shape(tf.io.parse_tensor(packed[place], part.dtype), part.shape)
        for place, part in enumerate(tf.nest.flatten(spec, expand_composites=True))
    ]
    return tf.nest.pack_sequence_as(spec, parts, expand_composites=True)


def _chunks(rows: tf.data.Dataset, extra: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The labels, the weights or None, and `extra(row)`, for a few rows at a time."""

    def fit_for_padding(labels: tf.Tensor) -> tf.Tensor:
        is_even = labels.shape.is_fully_defined()
        return labels if is_even or labels.dtype == tf.string else tf.cast(labels, tf.float32)

    chosen = rows.map(lambda *row: (extra(row), map_leaves(fit_for_padding, row[1]), *row[2:]))
    chunks = _batched(chosen, _ROWS_A_CHUNK, lambda _: PADDING)
    for extras, y, *weights in chunks.as_numpy_iterator():
        yield y, next(iter(weights), None), extras


class _RowFile:
    """Packed rows on disk, by number. The file has no name, so nothing is left behind."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._ends = [0]
        weakref.finalize(self, self._file.close)

    def add(self, record: bytes) -> int:
        self._ends.append(self._ends[-1] + self._file.write(record))
        return len(self._ends) - 2

    def read(self, numbers: np.ndarray) -> np.ndarray:
        with self._lock:
            return np.array([self._read(number) for number in numbers], object)

    def _read(self, number: int) -> bytes:
        self._file.seek(self._ends[number])
        return self._file.read(self._ends[number + 1] - self._ends[number])


def _reserved(
    rows: tf.data.Dataset,
    outputs: Outputs,
    rare: np.ndarray,
    shape: tuple[int, int],
    seed: int,
) -> tf.data.Dataset:
    """The rows for the reserved places, `shape` being (steps, places a batch)."""
    file, rng, passes = _RowFile(), np.random.default_rng(seed), itertools.count()
    members: list[list[int]] = [[] for _ in rare]
    fewest = np.unique(outputs.of_labels[rare], return_counts=True)[1].min()
    # A label needs no more rows than a pass has places for it. Beyond that, keep a fair sample.
    needed, seen = max(math.ceil(math.prod(shape) / fewest), 64), np.zeros(len(rare), int)
    for y, weights, records in _chunks(rows, _pack):
        numbers: dict[int, int] = {}
        for row, label in zip(*outputs.presence(y, weights)[:, rare].nonzero(), strict=True):
            seen[label] += 1
            place = seen[label] - 1 if seen[label] <= needed else rng.integers(seen[label])
            if place < needed:
                if row not in numbers:
                    numbers[row] = file.add(records[row])
                members[label][place : place + 1] = [numbers[row]]
    if not (found := [np.array(each) for each in members if each]):
        raise InputError("The dataset gave other rows when it was read again. It must repeat.")
    owners = outputs.of_labels[rare[seen > 0]]

    def one_pass(_: int) -> list[np.ndarray]:
        rng = np.random.default_rng([seed, next(passes)])
        return [reserved_rows(found, owners, math.prod(shape), rng).reshape(shape).astype(np.int64)]

    def read(numbers: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(tf.numpy_function(file.read, [numbers], tf.string), shape[1:])

    spec = rows.element_spec
    plan = from_python(one_pass, 1, tf.TensorSpec(shape, tf.int64)).unbatch()
    return plan.map(read).unbatch().map(lambda record: _unpack(record, spec))


def _lacking(rows: tf.data.Dataset, outputs: Outputs, label: int) -> tf.data.Dataset:
    place, coding, index = outputs.locate(label)

    def lacks(_: Any, y: Any, *weights: Any) -> tf.Tensor:
        labels = tf.cast(tf.nest.flatten(y)[place], tf.float64)
        if coding.ids is not None:
            return tf.reduce_all(labels != float(coding.ids[index]))
        column = labels[..., index] if labels.shape.rank else labels
        return tf.reduce_all((column <= 0.5) | (column > 1.5))

    return rows.filter(lacks)


def _fair_share(rows: tf.data.Dataset, count: int, needed: int, seed: int) -> tf.data.Dataset:
    """Draw `needed` of about `count` rows evenly from the stream, in a new order on each pass."""
    size = len(_pack(next(iter(rows))).numpy())
    buffer = max(min(_SHUFFLED_ROWS, _SHUFFLED_BYTES // size), _ROWS_A_CHUNK)
    rows = rows.repeat().take(max(count, needed)).shuffle(buffer, seed=seed % 2**31)
    if needed >= count:
        return rows
    return rows.enumerate().filter(lambda n, _: n * needed % count < needed).map(lambda _, row: row)


def balanced_stream(
    rows: tf.data.Dataset, outputs: Outputs, batch_size: int, min_positives: int, seed: int
) -> tf.data.Dataset:
    for y, weights, _ in _chunks(rows, lambda _: 0):
        outputs.tally(y, weights)
    counts = outputs.finish()
    steps = math.ceil(outputs.rows / batch_size)
    rare = rare_labels(counts, outputs.rows, batch_size, min_positives)
    others, count = rows, outputs.rows
    if not len(rare):
        drawn = _fair_share(rows, count, steps * batch_size, seed)
        return _batched(drawn, batch_size, outputs.padding)
    if len(rare) == 1:  # As for arrays, it has all it needs in its own places.
        others, count = _lacking(rows, outputs, rare[0]), count - int(counts[rare[0]])
    streams = [
        _reserved(rows, outputs, rare, (steps, min_positives), seed),
        _fair_share(others, count, steps * (batch_size - min_positives), seed),
    ]
    turns = (np.arange(batch_size) >= min_positives).astype(np.int64)
    choices = tf.data.Dataset.from_tensor_slices(turns).repeat(steps)
    mixed = tf.data.Dataset.choose_from_datasets(streams, choices)
    return _batched(mixed, batch_size, outputs.padding)
