"""The TF-IDF of many texts, as the solver needs it.

Runs of characters are twenty times as many as words. So their matrix is never made: it is kept as
its two factors, texts by words and words by runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from tfwpl.models.linear import terms
from tfwpl.text.tokenizer import FOLDING
from tfwpl.text.words import as_tensor

_TEXTS_A_CALL = 4096
_FEWEST_TEXTS = 2  # A term of one text says nothing about another.


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    # By way of COO, since SciPy 1.13.0's CSR does not add up repeated entries.
    return sparse.coo_array((np.ones(len(rows), np.float32), (rows, columns)), shape).tocsr()


def _sublinear(counts: sparse.csr_array) -> sparse.csr_array:
    counts.data = 1 + np.log(counts.data)
    return counts


def _inverse_lengths(squares: np.ndarray) -> sparse.dia_array:
    return sparse.diags_array(np.where(squares > 0, (squares + 1e-12) ** -0.5, 0).astype("float32"))


@dataclass(frozen=True)
class Features:
    """The matrix `whole + words @ grams`, of texts by terms."""

    whole: sparse.csr_array
    words: sparse.csr_array
    grams: sparse.csr_array

    def times(self, kernel: np.ndarray) -> np.ndarray:
        return self.whole @ kernel + self.words @ (self.grams @ kernel)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        kernel = self.whole.T @ values
        kernel += self.grams.T @ (self.words.T @ values)
        return kernel


@dataclass(frozen=True)
class Counts:
    """Which terms some texts have. `keys` is sorted, and names the columns."""

    keys: np.ndarray
    whole: sparse.csr_array  # Texts by terms, of words and pairs: 1 + log count.
    words: sparse.csr_array  # Texts by distinct words: the same.
    grams: sparse.csr_array  # Distinct words by terms, of runs of characters: the count.

    @classmethod
    def of(cls, texts: Sequence[str], max_tokens: int, folding: int = FOLDING) -> Self:
        parts = []
        for start in range(0, max(len(texts), 1), _TEXTS_A_CALL):
            words = terms.words_of(
                as_tensor(texts[start : start + _TEXTS_A_CALL]), max_tokens, folding
            )
            pairs, first = terms.pairs_of(words)
            keys, text = words.keys.numpy(), words.text.numpy() + start
            parts.append(
                (words.distinct.numpy(), keys, keys[words.index], text, pairs, text[first])
            )
        spellings, keys, singles, text, pairs, pair_text = map(
            np.concatenate, zip(*parts, strict=True)
        )
        keys, first = np.unique(keys, return_index=True)
        grams, gram_word = map(np.asarray, terms.grams_of(as_tensor(spellings[first].tolist())))

        columns, found = pd.factorize(np.concatenate([singles, pairs, grams]), sort=True)
        split, count = len(singles) + len(pairs), len(texts)
        whole = _counts(np.concatenate([text, pair_text]), columns[:split], (count, len(found)))
        return cls(
            found,
            _sublinear(whole),
            _sublinear(_counts(text, pd.Index(keys).get_indexer(singles), (count, len(keys)))),
            _counts(gram_word, columns[split:], (len(keys), len(found))),
        )

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.keys, self.whole[rows], self.words[rows], self.grams)

    def with_keys(self, keys: np.ndarray) -> Self:
        """The same, with a column for each of a model's keys."""
        places = np.searchsorted(keys, self.keys)
        known = np.flatnonzero(keys[places] == self.keys)
        move = _counts(known, places[known], (len(self.keys), len(keys)))
        return type(self)(keys, self.whole @ move, self.words, self.grams @ move)

    def _texts_with(self) -> np.ndarray:
        """For each term. For a run of characters it is as if its words were independent."""
        count = self.words.shape[0]
        share = np.bincount(self.words.indices, minlength=self.words.shape[1]) / (count + 1)
        of_grams = -(count + 1) * np.expm1(self.grams.sign().T @ np.log1p(-share))
        return np.bincount(self.whole.indices, minlength=len(self.keys)) + of_grams

    def commonest(self, most: int) -> np.ndarray:
        """Sorted keys for a model, ending with one that no term has."""
        frequency = self._texts_with()
        kept = np.argsort(-frequency, kind="stable")[:most]
        kept = kept[frequency[kept] > _FEWEST_TEXTS - 0.5]
        return np.append(self.keys[np.sort(kept)], terms.KEYS)

    def idf(self) -> np.ndarray:
        frequency = self._texts_with()
        idf = np.log((1 + self.words.shape[0]) / (1 + frequency)) + 1
        return np.where(frequency > _FEWEST_TEXTS - 0.5, idf, 0).astype(np.float32)

    def weighted(self, idf: np.ndarray) -> Features:
        whole, grams = (each @ sparse.diags_array(idf) for each in (self.whole, self.grams))
        return Features(
            _inverse_lengths(whole.power(2).sum(axis=1)) @ whole,
            _inverse_lengths(self.words.power(2) @ (self.grams @ idf**2)) @ self.words,
            grams,
        )
