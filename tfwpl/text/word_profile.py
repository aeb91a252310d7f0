"""Which words some texts use, kept as hashes. A word of one text alone is never kept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfwpl.rows.fingerprints import places_among
from tfwpl.store.record import WordProfile
from tfwpl.text.copies import FEWEST_TEXTS, identities
from tfwpl.text.limits import FOLDING, in_chunks
from tfwpl.text.words import as_tensor, split_words

_TEXTS_A_CALL = 4096
_MOST_WORDS = 512  # A sample of each text's words. Stored profiles depend on it.


def word_keys(words: Sequence[bytes] | tf.Tensor) -> np.ndarray:
    return tf.strings.to_hash_bucket_fast(tf.convert_to_tensor(words, tf.string), 2**62).numpy()


class _Uses(NamedTuple):
    """Which words each text of a chunk uses."""

    identities: np.ndarray  # A number for each text, which its copies share.
    distinct: tf.Tensor  # The chunk's different words.
    text: np.ndarray  # With `word`, it lists each pair of a text and a word in it once.
    word: np.ndarray


def _uses(texts: Sequence[str], most: int | None, folding: int) -> Iterator[_Uses]:
    for chunk in in_chunks(texts, _TEXTS_A_CALL):
        words = split_words(as_tensor(chunk), folding)[:, :most]
        distinct, index = tf.unique(words.values, tf.int64)
        size = max(len(distinct), 1)
        text, word = np.divmod(tf.unique(words.value_rowids() * size + index)[0].numpy(), size)
        numbers = identities(word_keys(distinct)[index.numpy()], words.row_lengths().numpy())
        yield _Uses(numbers, distinct, text, word)


def count_words(
    texts: Sequence[str], most: int | None = _MOST_WORDS, folding: int = FOLDING
) -> tuple[Counter[bytes], Counter[bytes]]:
    """How many texts have each word among their first `most`, and how many if copies count once.

    The words come in the order of their first use.
    """
    counts, without_copies, met = Counter[bytes](), Counter[bytes](), set[int]()
    for numbers, distinct, text, word in _uses(texts, most, folding):
        is_new = np.zeros(len(numbers), bool)
        for row, number in enumerate(numbers.tolist()):
            is_new[row] = number not in met
            met.add(number)
        spellings = distinct.numpy()
        for total, used in ((counts, word), (without_copies, word[is_new[text]])):
            having = np.bincount(used, minlength=len(spellings)).tolist()
            total.update(dict(zip(spellings, having, strict=True)))
    return counts, without_copies


def unknown_shares(texts: Sequence[str], known: np.ndarray) -> np.ndarray:
    """For each text, the share of its distinct words that are not `known`."""
    shares = []
    for numbers, distinct, text, word in _uses(texts, _MOST_WORDS, FOLDING):
        is_unknown = places_among(word_keys(distinct), known) < 0
        unknown = np.bincount(text, is_unknown[word], len(numbers))
        shares.append(unknown / np.maximum(np.bincount(text, minlength=len(numbers)), 1))
    return np.concatenate(shares).astype(np.float32)


def _shared_words(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted keys of the words that are no one text's own, and both of their counts."""
    counts, without_copies = count_words(texts)
    words = [word for word in counts if without_copies[word] >= FEWEST_TEXTS]
    order = np.argsort(keys := word_keys(words))
    having, distinct = (np.array([c[w] for w in words], np.int32) for c in (counts, without_copies))
    return keys[order], having[order], distinct[order]


def profile_of(held_out: Sequence[str], known: np.ndarray | None) -> WordProfile:
    """With nothing `known`, a text's word is known if the other texts would make it so."""
    used, texts_using, distinct_texts = _shared_words(held_out)
    if known is not None:
        return WordProfile(known, used, texts_using, unknown_shares(held_out, known))
    of_others = used[distinct_texts > FEWEST_TEXTS]
    return WordProfile(used, used, texts_using, unknown_shares(held_out, of_others))


def known_words(texts: Sequence[str]) -> np.ndarray:
    return _shared_words(texts)[0]
