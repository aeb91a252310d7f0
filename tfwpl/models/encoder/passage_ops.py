"""The TensorFlow ops with which a `PassageChooser` chooses. Training and serving share them."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfwpl.models.linear import terms
from tfwpl.models.linear.scoring import window_sums
from tfwpl.text.words import row_numbers

# In an SVM's margins. Every label's best passage goes before another label's second best, unless
# that one is far likelier, and a passage that overlaps a better one comes last.
_NOT_THE_BEST, _OVERLAPS = 0.7, 3.0
_SHARPNESS = 1.5  # Times the log of their number, so that more passages do not drown the best.


class Chosen(NamedTuple):
    """Passages in the order of their texts. Places count all the texts' pieces, end to end."""

    text: tf.Tensor
    start: tf.Tensor
    stop: tf.Tensor
    shares: tf.Tensor  # `(passages, labels)`. A text's add up to 1.


def candidates(pieces: tf.RaggedTensor, portions: Any) -> tuple[terms.Windows, tf.Tensor]:
    """Each text's opening, and then passages that overlap by half. Also where each stops."""
    first, last = pieces.row_splits[:-1], pieces.row_splits[1:]
    is_long, stride = last - first > portions.whole, max(portions.width // 2, 1)
    after_opening = portions.opening - portions.width + stride
    further = (last - first - portions.opening + stride - 1) // stride
    splits = tf.pad(tf.cumsum(1 + tf.where(is_long, further, tf.zeros_like(further))), [[1, 0]])
    text = row_numbers(splits)
    number = tf.range(tf.size(text, tf.int64)) - tf.gather(splits, text)
    opened = tf.where(is_long, first + portions.opening, last)
    first, opened, last = (tf.gather(each, text) for each in (first, opened, last))
    start = tf.minimum(first + after_opening + (number - 1) * stride, last - portions.width)
    start, stop = (
        tf.where(number > 0, start, first),
        tf.where(number > 0, start + portions.width, opened),
    )
    distinct, index = tf.unique(pieces.values, tf.int64)
    keys = tf.strings.to_hash_bucket_fast(tf.strings.as_string(distinct), terms.KEYS)
    places = tf.ragged.range(start, stop)
    index, window = tf.gather(index, places.values), row_numbers(places.row_splits)
    return terms.Windows(terms.Words(distinct, keys, index, window), text, start), stop


def _of_its_text(reduce: Any, values: tf.Tensor, text: tf.Tensor) -> tf.Tensor:
    return tf.gather(reduce(values, text), text)


def _priorities(margins: tf.Tensor, text: tf.Tensor) -> tf.Tensor:
    def neighbour(shift: int) -> tf.Tensor:
        places = tf.clip_by_value(tf.range(tf.size(text)) + shift, 0, tf.size(text) - 1)
        is_own = tf.equal(tf.gather(text, places), text) & (places != tf.range(tf.size(text)))
        return tf.where(is_own[:, None], tf.gather(margins, places), -float("inf"))

    overlaps = (margins <= neighbour(-1)) | (margins < neighbour(1))
    not_best = margins < _of_its_text(tf.math.segment_max, margins, text)
    lowered = _NOT_THE_BEST * tf.cast(not_best, "float32") + _OVERLAPS * tf.cast(
        overlaps, "float32"
    )
    return tf.reduce_max(margins - lowered, axis=1)


def choose(chooser: Any, pieces: tf.RaggedTensor) -> Chosen:
    windows, stop = candidates(pieces, chooser.portions)
    margins = window_sums(chooser.keys.value, chooser.kernel.value, windows) + chooser.bias.value
    text, places = windows.text, tf.range(tf.size(windows.text))
    firsts = tf.searchsorted(text, text)
    priorities = tf.where(tf.equal(places, firsts), float("inf"), _priorities(margins, text))
    order = tf.argsort(priorities, direction="DESCENDING", stable=True)
    # Float32 is exact up to 16 million texts, and every server sorts it.
    order = tf.gather(order, tf.argsort(tf.cast(tf.gather(text, order), tf.float32), stable=True))
    ranks = tf.math.invert_permutation(order) - firsts
    kept = tf.where(ranks < chooser.portions.most)[:, 0]
    text, start, stop, margins = (tf.gather(x, kept) for x in (text, windows.start, stop, margins))

    counts = _of_its_text(tf.math.segment_sum, tf.ones_like(text, tf.float32), text)
    behind = margins - _of_its_text(tf.math.segment_max, margins, text)
    weights = tf.exp(_SHARPNESS * tf.math.log(counts)[:, None] * behind)
    return Chosen(text, start, stop, weights / _of_its_text(tf.math.segment_sum, weights, text))


def passage_ids(
    tokenizer: Any, portions: Any, pieces: tf.RaggedTensor, chosen: Chosen
) -> tf.RaggedTensor:
    """The passages as the encoder takes them. Each has the prompt, with which its text begins."""
    first = tf.gather(pieces.row_splits, chosen.text)
    prompt_stop = tf.minimum(first + tokenizer.prompt_length, chosen.start)
    bounds = tf.stack([first, chosen.start], axis=1), tf.stack([prompt_stop, chosen.stop], axis=1)
    places = tf.ragged.range(*(tf.reshape(each, [-1]) for each in bounds))
    values = tf.gather(pieces.values, places.values)
    passages = tf.RaggedTensor.from_row_splits(values, places.row_splits[::2], validate=False)
    return tokenizer.marked(passages[:, : portions.whole])
