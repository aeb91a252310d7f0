"""Texts as word ids, worked out once however many branches and runs read them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np

from tfwpl.data.splits import Splits
from tfwpl.errors import InputError, check_integer, check_number
from tfwpl.models.branch import NO_WORDS, Job
from tfwpl.text.tokenizer import FIRST_WORD, FOLDING, Tokenizer, Tokens, check_folding

_TEXTS_A_CALL = 128


@dataclass(frozen=True)
class WordOptions:
    max_tokens: int = 512
    max_words: int = 50_000
    word_dropout: float = 0.0
    folding: int = FOLDING

    def __post_init__(self) -> None:
        check_integer("max_tokens", self.max_tokens, 1)
        check_integer("max_words", self.max_words, 1)
        check_number("word_dropout", self.word_dropout, at_least=0, below=1)
        check_folding(self.folding)


class Words:
    """A vocabulary from the training texts, and the ids of all three parts."""

    def __init__(self, splits: Splits, max_tokens: int, max_words: int, folding: int) -> None:
        self.tokenizer = Tokenizer.from_texts(
            splits.train.texts, max_tokens=max_tokens, max_words=max_words, folding=folding
        )
        if not self.tokenizer.vocabulary:
            raise InputError(NO_WORDS)
        parts = splits.train, splits.validation, splits.test
        self._known = [(part.texts, self.tokenizer.encode(part.texts)) for part in parts]
        cut = sum(tokens.cut for _, tokens in self._known)
        note = f"{cut:,} long text(s) were cut at {max_tokens:,} tokens (--max-tokens)."
        self.notes = [note] if cut else []
        self._in_graph: tuple[Any, Any] = None, None

    @classmethod
    def of(cls, job: Job, max_tokens: int, max_words: int, folding: int = FOLDING) -> Self:
        options = max_tokens, max_words, folding
        return job.once(("words", *options), lambda: cls(job.splits, *options))

    def encode(self, texts: Sequence[str]) -> Tokens:
        known = (tokens for part, tokens in self._known if part is texts)
        return next(known, None) or self.tokenizer.encode(texts)

    def apply(self, function: Any, texts: Sequence[str]) -> np.ndarray:
        """`function` of the padded ids, a few texts at a time."""
        tokens = self.encode(texts)
        calls = np.array_split(np.arange(tokens.count), tokens.count // _TEXTS_A_CALL + 1)
        return np.concatenate([np.array(function(tokens.padded(rows))) for rows in calls])

    def in_graph(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        """The ids. A graph tokenises once, for all the branches that ask."""
        if self._in_graph[0] is not texts:
            self._in_graph = texts, self.tokenizer(texts)
        return self._in_graph[1]

    @functools.cached_property
    def idf(self) -> np.ndarray:
        """Each id's inverse document frequency; 0 for padding and unknown words."""
        tokens, size = self._known[0][1], self.tokenizer.size
        text = np.repeat(np.arange(tokens.count), np.diff(tokens.offsets))
        in_texts = np.bincount(np.unique(text * size + tokens.ids) % size, minlength=size)
        idf = np.log((1 + tokens.count) / (1 + in_texts)) + 1
        idf[:FIRST_WORD] = 0
        return idf.astype(np.float32)
