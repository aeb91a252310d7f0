"""Which words some texts use, kept as hashes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfwpl.text.tokenizer import FOLDING
from tfwpl.text.words import as_tensor, split_words

_TEXTS_A_CALL, _MOST_WORDS = 4096, 512


def word_keys(words: Sequence[bytes] | tf.Tensor) -> np.ndarray:
    return tf.strings.to_hash_bucket_fast(tf.convert_to_tensor(words, tf.string), 2**62).numpy()


def _uses(
    texts: Sequence[str], most: int = _MOST_WORDS, folding: int = FOLDING
) -> Iterator[tuple[int, tf.Tensor, np.ndarray, np.ndarray]]:
    """For a few texts at a time: their number, their distinct words, and each (text, word) once."""
    for start in range(0, len(texts), _TEXTS_A_CALL):
        words = split_words(as_tensor(texts[start : start + _TEXTS_A_CALL]), folding)[:, :most]
        distinct, index = tf.unique(words.values, tf.int64)
        size = max(len(distinct), 1)
        text, word = np.divmod(tf.unique(words.value_rowids() * size + index)[0].numpy(), size)
        yield int(words.nrows()), distinct, text, word


def texts_with_each_word(
    texts: Sequence[str], most: int = _MOST_WORDS, folding: int = FOLDING
) -> Counter[bytes]:
    """Among a text's first `most` words. The words come in the order of their first use."""
    counts: Counter[bytes] = Counter()
    for _, distinct, _, word in _uses(texts, most, folding):
        counts.update(dict(zip(distinct.numpy(), np.bincount(word).tolist(), strict=True)))
    return counts


def places_among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each key's place in the sorted `known`, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    places = np.searchsorted(known, keys) % len(known)
    return np.where(known[places] == keys, places, -1)


def unknown_shares(texts: Sequence[str], known: np.ndarray) -> np.ndarray:
    """For each text, the share of its distinct words that are not `known`."""
    shares = [np.zeros(0)]
    for count, distinct, text, word in _uses(texts):
        unknown = np.bincount(text, (places_among(word_keys(distinct), known) < 0)[word], count)
        shares.append(unknown / np.maximum(np.bincount(text, minlength=count), 1))
    return np.concatenate(shares).astype(np.float32)


def _keyed(counts: Counter[bytes]) -> tuple[np.ndarray, np.ndarray]:
    keys = word_keys(list(counts))
    return np.sort(keys), np.array(list(counts.values()), np.int32)[np.argsort(keys)]


class WordProfile(NamedTuple):
    known: np.ndarray  # The sorted keys of the words that a model learnt from.
    used: np.ndarray  # Those of the held-out texts' words,
    texts_using: np.ndarray  # and how many of those texts have each.
    unknown: np.ndarray  # `unknown_shares` of the held-out texts.

    @classmethod
    def of(cls, held_out: Sequence[str], known: np.ndarray | None) -> Self:
        """With nothing `known`, a text's word is known if another of the texts has it."""
        used, texts_using = _keyed(texts_with_each_word(held_out))
        if known is not None:
            return cls(known, used, texts_using, unknown_shares(held_out, known))
        keys, distinct_texts = _keyed(texts_with_each_word(list(dict.fromkeys(held_out))))
        return cls(used, used, texts_using, unknown_shares(held_out, keys[distinct_texts > 1]))


def known_words(texts: Sequence[str]) -> np.ndarray:
    return _keyed(texts_with_each_word(texts))[0]
