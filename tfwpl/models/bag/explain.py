"""Which words of a text drove its score."""

import numpy as np

from tfwpl.models.bag.bag_of_words import BagOfWords
from tfwpl.models.branch import Effects
from tfwpl.models.token_ops import look_up


def word_effects(model: BagOfWords, ids: np.ndarray, label: int) -> Effects:
    """What each word adds to a label's logit, at the word's first occurrence."""
    words, first, counts = np.unique(ids, return_index=True, return_counts=True)
    values = (1 + np.log(counts)) * np.asarray(look_up(model.idf, words))
    values *= model.GAIN / np.sqrt(values @ values + 1e-12)
    effects = values * np.asarray(look_up(model.kernel, words))[:, label]
    return {(n, n + 1): effect for n, effect in zip(first.tolist(), effects.tolist(), strict=True)}
