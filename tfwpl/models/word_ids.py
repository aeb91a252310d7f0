"""Texts as word ids, worked out once however many branches and runs read them."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from tfwpl.errors import InputError
from tfwpl.models.branch import NO_WORDS, BranchContext
from tfwpl.models.options import WordOptions
from tfwpl.rows import Rows
from tfwpl.text.copies import FEWEST_TEXTS
from tfwpl.text.tokenizer import FIRST_WORD, UNKNOWN, Tokenizer, Tokens, commonest_words
from tfwpl.text.word_profile import count_words

_TEXTS_A_CALL, _TOKENS_A_CALL = 128, 2**20


class WordIds:
    """A vocabulary from the training texts, and the ids of all three parts.

    Attributes:
        tokenizer: For training. With `rare_words` it has the words that only one text has.
        is_private: For each id, whether it is one of those, which a finished model must not know.
    """

    def __init__(self, context: BranchContext, options: WordOptions) -> None:
        splits = context.splits
        learnt = splits.seen if splits.by_time else splits.train  # All that any fit learns from.
        counts, without_copies = count_words(learnt.text_view, options.max_tokens, context.folding)
        if not counts:
            raise InputError(NO_WORDS)
        self._fewest = 1 if options.rare_words else FEWEST_TEXTS
        usable = Counter({w: n for w, n in counts.items() if without_copies[w] >= self._fewest})
        vocabulary = commonest_words(usable, options.max_words)
        self._reading: dict[str, Any] = {
            "max_tokens": options.max_tokens,
            "folding": context.folding,
        }
        self.tokenizer = Tokenizer(vocabulary, **self._reading)
        self.is_private = np.zeros(self.tokenizer.size, bool)
        if not context.public_texts:
            having = [without_copies[word.encode()] for word in vocabulary]
            self.is_private[FIRST_WORD:] = np.less(having, FEWEST_TEXTS)

        parts = [learnt, *[splits.validation] * (not splits.by_time)]
        parts += [splits.test] * (not splits.learns_test)
        self._known = [(part.text_view, self.tokenizer.encode(part.text_view)) for part in parts]
        has_parts = splits.folds or splits.by_time
        self._row_of = {text: n for n, text in enumerate(learnt.text_view if has_parts else ())}
        self.notes = []
        if cut := sum(tokens.cut for _, tokens in self._known):
            most = options.max_tokens
            self.notes = [f"{cut:,} long text(s) were cut at {most:,} tokens (--max-tokens)."]
        self._in_graph: tuple[Any, Any] = None, None

    @classmethod
    def of(cls, context: BranchContext, options: WordOptions) -> Self:
        key = "words", options.max_tokens, options.max_words, context.folding, options.rare_words
        return context.once(key, lambda: cls(context, options))

    def encode(self, texts: Sequence[str]) -> Tokens:
        for part, tokens in self._known:
            if part == texts:
                return tokens
        if self._row_of and all(text in self._row_of for text in texts):  # A fold.
            return self._known[0][1].take(np.array([self._row_of[text] for text in texts], int))
        return self.tokenizer.encode(texts)

    def learnable_from(self, rows: Rows) -> np.ndarray:
        """For each id, whether a vocabulary made of these training texts alone would have it."""
        if len(rows) == self._known[0][1].count:
            return np.ones(self.tokenizer.size, bool)
        distinct = np.unique(rows.keys, return_index=True)[1]
        return self._texts_with(self.encode(rows.text_view).take(distinct)) >= self._fewest

    def _texts_with(self, tokens: Tokens) -> np.ndarray:
        size, text = self.tokenizer.size, np.repeat(np.arange(tokens.count), tokens.lengths)
        return np.bincount(pd.unique(text * size + tokens.ids) % size, minlength=size)

    def in_graph(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        """The ids, ragged. A graph tokenises once, for all the branches that ask."""
        if self._in_graph[0] is not texts:
            # A private word's place is held by a string with a space, which no token has.
            words = enumerate(self.tokenizer.vocabulary, FIRST_WORD)
            vocabulary = [f" {n}" if self.is_private[n] else word for n, word in words]
            self._in_graph = texts, Tokenizer(vocabulary, ragged=True, **self._reading)(texts)
        return self._in_graph[1]

    def erase_private_rows(self, *tables: keras.Variable) -> None:
        """Zero the vectors of private words, since a pretrained one would give its word away."""
        for table in tables if self.is_private.any() else ():
            values = table.numpy()
            values[self.is_private] = 0
            table.assign(values)

    @functools.cached_property
    def idf(self) -> np.ndarray:
        """Each id's inverse document frequency; 0 for padding and unknown words."""
        tokens = self._known[0][1]
        idf = np.log((1 + tokens.count) / (1 + self._texts_with(tokens))) + 1
        idf[:FIRST_WORD] = 0
        return idf.astype(np.float32)


def only_known(tokens: Tokens, is_known: np.ndarray) -> Tokens:
    """Replace the ids that are not known with that of the unknown word."""
    if is_known.all():
        return tokens
    return replace(tokens, ids=np.where(is_known[tokens.ids], tokens.ids, np.int32(UNKNOWN)))


def in_calls(tokens: Tokens) -> Iterator[Tokens]:
    """Yield the tokens of a few texts at a time, in order."""
    call = np.arange(tokens.count) // _TEXTS_A_CALL + tokens.offsets[:-1] // _TOKENS_A_CALL
    return map(tokens.take, np.split(np.arange(tokens.count), np.flatnonzero(np.diff(call)) + 1))
