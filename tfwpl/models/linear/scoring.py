"""The TensorFlow ops with which a `TermModel`, given as `model`, scores texts."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfwpl.models.linear import terms
from tfwpl.models.linear.terms import Windows, Words
from tfwpl.pairwise.problem import Tensor

_ANY_LENGTH = 2**30


def _summed(rows: Tensor, owner: Tensor, item: Tensor, often: Tensor, owners: Tensor) -> Tensor:
    """For each owner, its items' rows times `often`. A sparse product copies no item's row."""
    shape = tf.stack([owners, tf.shape(rows, tf.int64)[0]])
    matrix = tf.SparseTensor(tf.stack([owner, item], axis=1), often, shape)
    return tf.sparse.sparse_dense_matmul(matrix, rows)


class _Vectors(NamedTuple):
    """What each of some TF-IDF vectors adds to the logits, and its squared length."""

    logits: Tensor
    squares: Tensor

    def summed(self, owner: Tensor, item: Tensor, often: Tensor, owners: Tensor) -> "_Vectors":
        return _Vectors(
            _summed(self.logits, owner, item, often, owners),
            _summed(self.squares, owner, item, often * often, owners),
        )

    def of_texts(self, text: Tensor, item: Tensor, texts: Tensor) -> "_Vectors":
        """Each text's sum of its items. An item weighs 1 + log of its count."""
        items = tf.shape(self.squares, tf.int64)[0] + 1
        both, _, counts = tf.unique_with_counts(text * items + item)
        often = 1.0 + tf.math.log(tf.cast(counts, tf.float32))
        return self.summed(both // items, both % items, often, texts)


def _find(known: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Each key's row, which is the last one if it is not known, and whether it is."""
    # A variable that is gathered from is copied whenever it is read whole, so it is only read.
    known = tf.convert_to_tensor(known)
    rows = tf.searchsorted(known, keys)
    is_known = tf.equal(tf.gather(known, rows), keys)
    return tf.where(is_known, rows, known.shape[0] - 1), is_known


def _rows(known: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of some keys, and each key's place among them."""
    distinct, index = tf.unique(keys, tf.int64)
    rows, place = tf.unique(_find(known, distinct)[0], tf.int64)
    return rows, tf.gather(place, index)


def _look_up(model: Any, keys: Tensor) -> tuple[_Vectors, Tensor]:
    if model.row_of_key is None:
        rows, index = _rows(model.keys.value, keys)
    else:
        rows, index = tf.unique(model.row_of_key.lookup(keys), tf.int64)
    idf = tf.gather(model.idf.value, rows)[:, None]
    logits = idf * tf.cast(tf.gather(model.kernel.value, rows), tf.float32)
    return _Vectors(logits, idf * idf), index


def _spelt_out(model: Any, spellings: Tensor) -> _Vectors:
    """For each word, the sum over its runs of characters."""
    keys, word = terms.grams_of(spellings)
    grams, index = _look_up(model, keys)
    return grams.summed(word, index, tf.ones_like(index, tf.float32), tf.size(spellings, tf.int64))


def _spelt(model: Any, words: Words) -> _Vectors:
    """`_spelt_out` for the distinct words, of which most are in the model's table."""
    if not model.spelt_words:
        return _spelt_out(model, words.distinct)
    rows, is_known = _find(model.word_keys.value, words.keys)
    others = tf.where(~is_known)
    found = tf.concat(_spelt_out(model, tf.gather_nd(words.distinct, others)), axis=1)
    sums = tf.tensor_scatter_nd_update(tf.gather(model.spellings.value, rows), others, found)
    return _Vectors(sums[:, :-1], sums[:, -1:])


def _tf_idf_logits(model: Any, words: Words, count: Tensor) -> Tensor:
    pairs, first = terms.pairs_of(words)
    found, index = _look_up(model, tf.concat([words.keys, pairs], 0))
    singles, paired = tf.split(index, [tf.size(words.keys), tf.size(pairs)], num=2)
    of_pairs = found.of_texts(tf.gather(words.text, first), paired, count)
    # A word counts alike as a term and by its spelling, so one sum serves both.
    both = zip(found, _spelt(model, words), strict=True)
    each_word = _Vectors(*(tf.concat([tf.gather(own, singles), spelt], 1) for own, spelt in both))
    of_words = each_word.of_texts(words.text, words.index, count)
    (own, spelt), (own_squares, spelt_squares) = (tf.split(each, 2, axis=1) for each in of_words)
    of_terms = (own + of_pairs.logits) * tf.math.rsqrt(own_squares + of_pairs.squares + 1e-12)
    return of_terms + spelt * tf.math.rsqrt(spelt_squares + 1e-12)


def span_logits(model: Any, words: Words, count: Tensor) -> tuple[Windows, Tensor]:
    """The texts' spans, and what each would add to the bias."""
    spans = terms.windows_of(words, count, model.span or _ANY_LENGTH)
    return spans, _tf_idf_logits(model, spans.words, tf.size(spans.text, tf.int64))


def window_sums(known: Tensor, kernel: Tensor, windows: Windows) -> Tensor:
    """For each window, the sum of the kernel's rows for its distinct words and pairs."""
    keys, window = terms.words_and_pairs(windows.words)
    rows, index = _rows(known, keys)
    size = tf.size(rows, tf.int64) + 1
    both = tf.unique(window * size + index)[0]
    weights = tf.cast(tf.gather(kernel, rows), tf.float32)
    once, total = tf.ones_like(both, tf.float32), tf.size(windows.text, tf.int64)
    return _summed(weights, both // size, both % size, once, total)


def passage_logits(model: Any, words: Words, count: Tensor) -> tuple[Windows, Tensor]:
    """The texts' passages, and what each would add to the bias."""
    passages = terms.windows_of(words, count, model.passage_width)
    return passages, window_sums(model.keys.value, model.passage_kernel.value, passages)


def text_logits(model: Any, texts: Tensor) -> Tensor:
    count = tf.size(texts, tf.int64)
    words = terms.words_of(tf.reshape(texts, [-1]), model.max_tokens, model.folding)
    views = [span_logits(model, words, count)]
    if model.passage_width:
        views.append(passage_logits(model, words, count))
    best = [tf.math.segment_max(logits, windows.text) for windows, logits in views]
    return tf.ensure_shape(tf.add_n(best) + model.bias.value, [None, model.bias.shape[0]])
