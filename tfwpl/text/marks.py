"""Bounding runs of combining marks. Normalising sorts each run, which takes quadratic time."""

import functools
import unicodedata

import numpy as np
import tensorflow as tf

MOST_MARKS = 30  # As in Unicode's Stream-Safe Text Format. No language needs so many.
# Letters that folding turns into a mark, or drops from between two.
_LIKE_MARKS = (0x640, 0x6E5, 0x6E6, 0x115F, 0x1160, 0x3164, 0xFF9E, 0xFF9F, 0xFFA0)


@functools.cache
def _edges() -> np.ndarray:
    """Where each range of marks starts and stops. ICU may know a code point that Python lacks."""
    kinds = ("Mn", "Mc", "Me", "Cf", "Cn")
    is_mark = np.array([unicodedata.category(chr(code)) in kinds for code in range(0x1F000)])
    is_mark[list(_LIKE_MARKS)] = True
    edges = np.flatnonzero(np.diff(is_mark, prepend=False, append=False))
    return np.array([*edges, 0xE0000, 0xE1000], np.int32)


def _bounded(texts: tf.Tensor) -> tf.Tensor:
    splits, codes = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8", Tsplits=tf.int32)
    is_mark = tf.searchsorted(_edges(), codes, side="right") % 2
    # Each text's start ends a run too.
    starts = tf.scatter_nd(splits[:, None], tf.ones_like(splits), tf.shape(codes) + 1)[:-1]
    breaks = tf.cumsum(1 - is_mark + starts)
    marks = tf.cumsum(is_mark)

    def among_last(total: tf.Tensor, count: int) -> tf.Tensor:
        return total - tf.pad(total, [[count, 0]])[:-count]

    kept = (among_last(marks, MOST_MARKS + 1) <= MOST_MARKS) | (among_last(breaks, MOST_MARKS) > 0)
    ends = tf.pad(tf.cumsum(tf.cast(kept, tf.int32)), [[1, 0]])
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.boolean_mask(codes, kept),
        input_splits=tf.gather(ends, splits),
        output_encoding="UTF-8",
    )


def with_bounded_marks(texts: tf.Tensor) -> tf.Tensor:
    """Valid UTF-8 texts, without the marks that come after the first `MOST_MARKS` of a run."""
    # Few texts have so many characters in a row from beyond ASCII. A pattern of the marks
    # themselves is too large for RE2's fast matcher.
    long_run = rf"(?s).*[^\x00-\x7F]{{{MOST_MARKS + 1}}}.*"
    rows = tf.where(tf.strings.regex_full_match(texts, long_run))
    return tf.tensor_scatter_nd_update(texts, rows, _bounded(tf.gather_nd(texts, rows)))
