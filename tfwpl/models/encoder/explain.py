"""Which words of a text drove its score."""

import numpy as np

from tfwpl.models.branch import Effects
from tfwpl.models.encoder.subwords import Subwords
from tfwpl.text.words import as_tensor, split_words


def word_pieces(tokenizer: Subwords, text: str) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the text's words alone, and the word of each id but the first and the last."""
    pieces = tokenizer.pieces(split_words(as_tensor([text])).values[: tokenizer.max_tokens])
    kept, (first, last) = slice(tokenizer.max_tokens - 2), tokenizer.marks
    ids = np.r_[first, pieces.values.numpy()[kept], last] + 1
    return ids.astype(np.int32), pieces.value_rowids().numpy()[kept]


def word_effects(tokens: np.ndarray, words: np.ndarray, column: np.ndarray) -> Effects:
    """A logit is linear in the sum of the token vectors, so each token has its part of it."""
    parts = tokens[1:-1] @ column / np.linalg.norm(tokens.sum(axis=0))
    return {(n, n + 1): effect for n, effect in enumerate(np.bincount(words, parts).tolist())}
