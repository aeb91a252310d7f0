"""Which words of a text drove its score."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfwpl.models.branch import Effects
from tfwpl.models.encoder.subwords import Subwords
from tfwpl.text.words import as_tensor, split_words

_MOST_OMISSIONS = 32  # Each is one more pass through the encoder.


def word_pieces(tokenizer: Subwords, text: str) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the text's words alone, and the word of each id but the first and the last."""
    words = split_words(as_tensor([text])).values[: tokenizer.max_tokens]
    # In a byte-level vocabulary, the space before a word is part of it.
    pieces = tokenizer.ids(tf.concat([words[:1], " " + words[1:]], 0))
    kept, (first, last) = slice(tokenizer.max_tokens - 2), tokenizer.marks
    ids = np.r_[first, pieces.values.numpy()[kept], last] + 1
    return ids.astype(np.int32), pieces.value_rowids().numpy()[kept]


def word_effects(tokens: np.ndarray, words: np.ndarray, column: np.ndarray) -> Effects:
    """A logit is linear in the sum of the token vectors, so each token has its part of it."""
    parts = tokens[1:-1] @ column / np.linalg.norm(tokens.sum(axis=0))
    return {(n, n + 1): effect for n, effect in enumerate(np.bincount(words, parts).tolist())}


def effects_by_omission(
    ids: np.ndarray, words: np.ndarray, score: Callable[[np.ndarray], float]
) -> Effects:
    """What the score loses without each word. In a long text, neighbours share what they lose."""
    whole, present = score(ids), np.unique(words)
    effects = {}
    for run in np.array_split(present, min(len(present), _MOST_OMISSIONS)) if len(words) else ():
        loss = whole - score(ids[np.r_[True, ~np.isin(words, run), True]])
        effects.update({(word, word + 1): loss / len(run) for word in run.tolist()})
    return effects
