"""Which words of a text drove its score."""

from collections import defaultdict

import numpy as np
import tensorflow as tf

from tfwpl.models.branch import Effects
from tfwpl.models.linear import scoring, terms
from tfwpl.models.linear.model import TermModel
from tfwpl.text.words import as_tensor


def _term_effects(
    words: terms.Words, keys: np.ndarray, idf: np.ndarray, column: np.ndarray
) -> Effects:
    """What each word, with its characters, and each pair adds to a logit where it first occurs."""

    def look_up(wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.searchsorted(keys, wanted)
        return idf[rows] * (keys[rows] == wanted), column[rows]

    def distinct(items: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        items, first, counts = np.unique(items, return_index=True, return_counts=True)
        return items, first, 1 + np.log(counts)

    _, starts, frequency = distinct(words.index.numpy())
    pairs, pair_starts, pair_frequency = distinct(terms.pairs_of(words)[0].numpy())
    values, weights = look_up(np.concatenate([words.keys, pairs]))
    values = values * np.concatenate([frequency, pair_frequency])
    effects = values * weights / np.sqrt(values @ values + 1e-12)

    grams, word = map(np.asarray, terms.grams_of(words.distinct))
    values, weights = look_up(grams)
    values = values * frequency[word]
    np.add.at(effects, word, values * weights / np.sqrt(values @ values + 1e-12))
    spans = [(n, n + 1) for n in starts.tolist()] + [(n, n + 2) for n in pair_starts.tolist()]
    return dict(zip(spans, effects.tolist(), strict=True))


def _passage_effects(words: terms.Words, keys: np.ndarray, column: np.ndarray) -> Effects:
    found, first = np.unique(terms.words_and_pairs(words)[0], return_index=True)
    rows, count = np.searchsorted(keys, found), len(words.index)
    spans = [(n, n + 1) if n < count else (n - count, n - count + 2) for n in first.tolist()]
    return dict(zip(spans, (column[rows] * (keys[rows] == found)).tolist(), strict=True))


def _best_window(windows: terms.Windows, logits: tf.Tensor, label: int) -> tuple[terms.Words, int]:
    """The words of the window that scores highest, as a text, and where it starts."""
    best, words = int(np.argmax(logits[:, label])), windows.words
    used, index = tf.unique(words.index[words.text == best], tf.int64)
    distinct, keys = tf.gather(words.distinct, used), tf.gather(words.keys, used)
    return terms.Words(distinct, keys, index, tf.zeros_like(index)), int(windows.start[best])


def term_effects(model: TermModel, text: str, label: int) -> Effects:
    """What the words and pairs of a text's best span, and of its best passage, add to a logit."""
    words = terms.words_of(as_tensor([text]), model.max_tokens, model.folding)
    keys, column = np.asarray(model.keys.value), model.kernel.value[:, label].numpy()
    span, start = words, 0
    if model.span and len(words.index) > model.span:
        span, start = _best_window(*scoring.span_logits(model, words, 1), label)
    parts = [(start, _term_effects(span, keys, np.asarray(model.idf.value), column))]
    if model.passage_width:
        passage, start = _best_window(*scoring.passage_logits(model, words, 1), label)
        column = model.passage_kernel.value[:, label].numpy()
        parts.append((start, _passage_effects(passage, keys, column)))
    effects: defaultdict[tuple[int, int], float] = defaultdict(float)
    for start, part in parts:
        for (first, stop), effect in part.items():
            effects[start + first, start + stop] += effect
    return dict(effects)
