"""A text's terms as integer keys. Training and serving share these ops.

A key is a 41-bit hash, so a model stores no string, and a long word costs no more than a short one.
"""

from typing import NamedTuple

import tensorflow as tf

from tfwpl.text.words import row_numbers, split_words, traced_once

# Stored models depend on these. A key times the base fits in 63 bits.
KEYS, _BASE = 2**41 - 21, 1_787_647
_WIDEST, _LONGEST_WORD = 5, 48


class Words(NamedTuple):
    """The words of several texts, end to end."""

    distinct: tf.Tensor  # The different words, as strings.
    keys: tf.Tensor  # The key of each distinct word.
    index: tf.Tensor  # For each word, its place in `distinct`.
    text: tf.Tensor  # For each word, the number of its text.


class Windows(NamedTuple):
    """Stretches of texts that overlap by half."""

    words: Words  # With each window as a text.
    text: tf.Tensor  # For each window, the number of its text.
    start: tf.Tensor  # For each window, its first word's place among all the texts' words.


@traced_once
def words_of(texts: tf.Tensor, max_tokens: int | None, folding: int) -> Words:
    words = split_words(texts, folding)
    values, text = words.values, row_numbers(words.row_splits)
    if max_tokens:
        place = tf.range(tf.size(text, tf.int64)) - tf.gather(words.row_splits, text)
        kept = tf.where(place < max_tokens)[:, 0]
        values, text = tf.gather(values, kept), tf.gather(text, kept)
    distinct, index = tf.unique(values, tf.int64)
    return Words(distinct, tf.strings.to_hash_bucket_fast(distinct, KEYS), index, text)


def windows_of(words: Words, texts: tf.Tensor | int, width: int) -> Windows:
    """A text of at most `width` words is one window. A longer one's last window ends with it."""
    edges = tf.searchsorted(words.text, tf.range(tf.cast(texts, tf.int64) + 1), out_type=tf.int64)
    last, stride = tf.maximum(edges[1:] - width, edges[:-1]), width // 2
    starts = tf.ragged.range(edges[:-1], last + stride, stride)
    text = row_numbers(starts.row_splits)
    start = tf.minimum(starts.values, tf.gather(last, text))
    places = tf.ragged.range(start, tf.minimum(start + width, tf.gather(edges[1:], text)))
    index, window = tf.gather(words.index, places.values), row_numbers(places.row_splits)
    return Windows(words._replace(index=index, text=window), text, start)


def _extended(keys: tf.Tensor, by: tf.Tensor) -> tf.Tensor:
    return (keys * _BASE + by) % KEYS


@traced_once
def pairs_of(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    """The key of each pair of neighbours, and the place of its first word."""
    keys = tf.gather(words.keys, words.index)
    first = tf.where(tf.equal(words.text[:-1], words.text[1:]))[:, 0]
    return _extended(tf.gather(keys, first), tf.gather(keys, first + 1)), first


def words_and_pairs(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    """The key of each word and then of each pair, and its text."""
    pairs, first = pairs_of(words)
    keys = tf.concat([tf.gather(words.keys, words.index), pairs], 0)
    return keys, tf.concat([words.text, tf.gather(words.text, first)], 0)


@traced_once
def grams_of(distinct: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The key of each run of 2 to 5 characters in " word ", and the place of its word."""
    cut = tf.strings.substr(distinct, 0, _LONGEST_WORD, unit="UTF8_CHAR")
    spaced = tf.strings.join([" ", cut, " "])
    splits, codes = tf.raw_ops.UnicodeDecode(input=spaced, input_encoding="UTF-8")
    codes, word = tf.cast(codes, tf.int64), row_numbers(splits)
    running, keys, words = codes, [], []
    for last in range(1, _WIDEST):
        running = _extended(running[:-1], codes[last:])
        inside = tf.where(tf.equal(word[:-last], word[last:]))[:, 0]
        keys.append(tf.gather(running, inside))
        words.append(tf.gather(word, inside))
    return tf.concat(keys, 0), tf.concat(words, 0)
