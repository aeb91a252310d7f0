"""Reading raw columns with TensorFlow's core ops, by the rules that a file's reader follows."""

from collections.abc import Sequence

import tensorflow as tf

from tfwpl.models.columns.dates import date_parts
from tfwpl.rows import spellings
from tfwpl.rows.features import Feature, Kind

_NAN, _KEYS_A_COLUMN = float("nan"), 2**41


def _rewritten(cells: tf.Tensor, rewrites: spellings.Rewrites) -> tf.Tensor:
    # Lower-casing stops at a NUL, and RE2 at invalid UTF-8.
    cells = tf.strings.unicode_transcode(cells, "UTF-8", "UTF-8")
    cells = tf.strings.substr(cells, 0, spellings.LONGEST_CELL, unit="UTF8_CHAR")
    cells = tf.strings.lower(tf.strings.regex_replace(cells, r"\x00", " "), "utf-8")
    for pattern, replacement in rewrites:
        cells = tf.strings.regex_replace(cells, pattern, replacement)
    return cells


def _checked(values: tf.Tensor, fits: tf.Tensor, feature: Feature, wanted: str) -> tf.Tensor:
    """A value that does not fit fails the request, as it would fail `predict`."""
    message = (
        f"The column {feature.name} must be {wanted}, or empty. It is not, at these positions:"
    )
    check = tf.raw_ops.Assert(condition=tf.reduce_all(fits), data=[message, tf.where(~fits)[:, 0]])
    with tf.control_dependencies([check]):
        return tf.identity(values)


def _boolean(cells: tf.Tensor, feature: Feature) -> list[tf.Tensor]:
    digits = _rewritten(cells, spellings.BOOLEAN)
    values = tf.where(tf.equal(digits, ""), _NAN, tf.cast(tf.equal(digits, "1"), tf.float32))
    fits = tf.strings.regex_full_match(digits, "[01]?")
    return [_checked(values, fits, feature, "true or false")]


def _date(cells: tf.Tensor, feature: Feature) -> list[tf.Tensor]:
    fields = _rewritten(cells, spellings.date_rewrites(feature.style))
    is_date = tf.strings.regex_full_match(fields, spellings.DATE_FIELDS)
    filled = tf.strings.substr(tf.where(is_date, fields, "=0" + " 0" * 8), 1, -1)
    parts = tf.raw_ops.StringSplitV2(input=filled, sep=" ").values
    numbers = tf.reshape(tf.strings.to_number(parts, tf.int64), [-1, 9])
    seconds, exists = spellings.date_seconds(tf.unstack(numbers, axis=1))
    seconds = tf.where(exists, tf.cast(seconds, tf.float64), tf.constant(_NAN, tf.float64))
    seconds = _checked(seconds, exists | tf.equal(fields, ""), feature, "a date such as 2024-03-31")
    return [tf.cast(part, tf.float32) for part in date_parts(seconds)]


def category_keys(names: tf.Tensor, column: tf.Tensor | int) -> tf.Tensor:
    """Each column has keys of its own. Stored models depend on them."""
    hashes = tf.strings.to_hash_bucket_fast(_rewritten(names, spellings.CATEGORY), _KEYS_A_COLUMN)
    return hashes + tf.cast(column, tf.int64) * _KEYS_A_COLUMN


def _category_ids(keys: tf.Tensor, known: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    places = tf.reshape(tf.searchsorted(known, tf.reshape(keys, [-1])), tf.shape(keys))
    return tf.where(tf.equal(tf.gather(known, places), keys), tf.gather(ids, places), 0.0)


def matrix_of(
    features: Sequence[Feature], columns: Sequence[tf.Tensor], known: tf.Tensor, ids: tf.Tensor
) -> tf.Tensor:
    numbers, names = [], []
    for feature, cells in zip(features, columns, strict=True):
        if feature.kind == Kind.CATEGORY:
            names.append(cells)
        elif feature.kind == Kind.NUMBER:
            numbers.append(cells)
        else:
            numbers += (_date if feature.kind == Kind.DATE else _boolean)(cells, feature)
    parts = [tf.stack(numbers, axis=1)] if numbers else []
    if names:
        keys = category_keys(tf.stack(names, axis=1), tf.range(len(names)))
        parts.append(tf.ensure_shape(_category_ids(keys, known, ids), [None, len(names)]))
    return tf.concat(parts, axis=1)
