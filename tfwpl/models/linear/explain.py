"""Which words of a text drove its score."""

import numpy as np

from tfwpl.models.branch import Effects
from tfwpl.models.linear import terms


def term_effects(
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
