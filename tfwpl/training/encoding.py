"""The work that is done once for a corpus, however many models are trained on it."""

import hashlib
from dataclasses import dataclass

import numpy as np

from tfwpl.data.splits import Splits
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.text import Tokenizer, embedding_matrix
from tfwpl.text.tokenizer import FIRST_WORD, Tokens
from tfwpl.training.settings import Settings


@dataclass(frozen=True)
class Encoding:
    tokenizer: Tokenizer
    train: Tokens
    validation: Tokens
    test: Tokens
    vectors: np.ndarray | None
    idf: np.ndarray

    def vectors_fingerprint(self) -> str | None:
        return None if self.vectors is None else hashlib.sha256(self.vectors.data).hexdigest()


def _inverse_document_frequency(tokens: Tokens, size: int) -> np.ndarray:
    text = np.repeat(np.arange(tokens.count), np.diff(tokens.offsets))
    in_texts = np.bincount(np.unique(text * size + tokens.ids) % size, minlength=size)
    idf = np.log((1 + tokens.count) / (1 + in_texts)) + 1
    idf[:FIRST_WORD] = 0
    return idf.astype(np.float32)


def encode(splits: Splits, settings: Settings, vector_file: StrPath | None) -> Encoding:
    tokenizer = Tokenizer.from_texts(
        splits.train.texts, max_tokens=settings.max_tokens, max_words=settings.max_words
    )
    if not tokenizer.vocabulary:
        raise InputError("The training texts hold no words. Is the text column the right one?")
    train, validation, test = (
        tokenizer.encode(part.texts) for part in (splits.train, splits.validation, splits.test)
    )
    vectors = embedding_matrix(tokenizer, vector_file or "none")
    idf = _inverse_document_frequency(train, tokenizer.size)
    return Encoding(tokenizer, train, validation, test, vectors, idf)
