"""Which words of a text drove its score."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfwpl.models.branch import Effects
from tfwpl.models.encoder.bert import Bert
from tfwpl.models.encoder.frozen import compiled
from tfwpl.models.encoder.layouts import Packed
from tfwpl.models.encoder.reader import PassageReader
from tfwpl.models.encoder.subwords import Subwords
from tfwpl.text.words import as_tensor, split_words

_MOST_OMISSIONS = 32  # Each is one more pass through the encoder.
_LEAST_SHARE = 0.1  # A passage that counts for less is not worth its pass.


def word_effects(tokens: np.ndarray, words: np.ndarray, column: np.ndarray) -> Effects:
    """A logit is linear in the sum of the token vectors, so each token has its part of it."""
    parts = tokens[1:-1] @ column / np.linalg.norm(tokens.sum(axis=0))
    effects = np.bincount(words, parts)
    return {(n, n + 1): float(effects[n]) for n in np.unique(words).tolist()}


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


class Explainer:
    """It reads a text's words alone, without the prompt or any punctuation."""

    def __init__(self, tokenizer: Subwords, model: Bert, reader: PassageReader | None) -> None:
        self._tokenizer, self._model, self._reader = tokenizer, model, reader
        self._score = compiled(model)
        self._tokens = compiled(lambda ids: model.tokens(Packed(ids, model.shape.heads)))

    def _of_passage(self, pieces: np.ndarray, words: np.ndarray, label: int) -> Effects:
        first, last = self._tokenizer.marks
        ids = (np.r_[first, pieces, last] + 1).astype(np.int32)
        if not self._model.pooling.is_a_sum:
            return effects_by_omission(ids, words, lambda x: float(self._score(x[None])[0, label]))
        column = self._model.head.kernel.value[:, label].numpy()
        return word_effects(self._tokens(ids[None]).numpy(), words, column)

    def effects(self, text: str, label: int) -> Effects:
        most = self._tokenizer.max_tokens
        spelt = split_words(as_tensor([text])).values[:most]
        # In a byte-level vocabulary, the space before a word is part of it.
        found = self._tokenizer.ids(tf.concat([spelt[:1], " " + spelt[1:]], 0))
        kept = slice(most and most - 2)
        pieces, words = (
            found.values.numpy().astype(np.int32)[kept],
            found.value_rowids().numpy()[kept],
        )
        spans = self._reader.spans(pieces, label) if self._reader else [(kept, 1.0)]
        least = min(_LEAST_SHARE, max(share for _, share in spans))
        effects: defaultdict[tuple[int, int], float] = defaultdict(float)
        for span, share in spans:
            own = self._of_passage(pieces[span], words[span], label) if share >= least else {}
            for word, effect in own.items():
                effects[word] += share * effect
        return dict(effects)
