"""The TF-IDF of many texts, as the solver needs it.

Runs of characters are twenty times as many as words. So their matrix is never made: it is kept as
its two factors, texts by words and words by runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from tfwpl.models.linear import terms
from tfwpl.text.copies import FEWEST_TEXTS, identities
from tfwpl.text.limits import FOLDING, in_chunks
from tfwpl.text.words import as_tensor

_TEXTS_A_CALL = 4096


def sparse_counts(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    # By way of COO, since SciPy 1.13.0's CSR does not add up repeated entries.
    return sparse.coo_array((np.ones(len(rows), np.float32), (rows, columns)), shape).tocsr()


def idf_of(frequency: np.ndarray, texts: int) -> np.ndarray:
    """0 for a term that only one text has."""
    idf = np.log((1 + texts) / (1 + frequency)) + 1
    return np.where(frequency > FEWEST_TEXTS - 0.5, idf, 0).astype(np.float32)


def _sublinear(counts: sparse.csr_array) -> sparse.csr_array:
    counts.data = 1 + np.log(counts.data)
    return counts


def _inverse_lengths(squares: np.ndarray) -> sparse.dia_array:
    return sparse.diags_array(np.where(squares > 0, (squares + 1e-12) ** -0.5, 0).astype("float32"))


def _range_by_column(
    matrix: sparse.csr_array, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the least `low` and the greatest `high` of the rows that have it."""
    limits, entries = np.iinfo(np.int64), np.diff(matrix.indptr)
    least, greatest = (np.full(matrix.shape[1], start) for start in (limits.max, limits.min))
    np.minimum.at(least, matrix.indices, np.repeat(low, entries))
    np.maximum.at(greatest, matrix.indices, np.repeat(high, entries))
    return least, greatest


@dataclass(frozen=True)
class Features:
    """The matrix `whole + words @ grams`, of texts by terms."""

    whole: sparse.csr_array
    words: sparse.csr_array
    grams: sparse.csr_array

    @classmethod
    def plain(cls, matrix: sparse.csr_array) -> Self:
        """Wrap an ordinary matrix, which has no factors for runs of characters."""
        shapes = (matrix.shape[0], 0), (0, matrix.shape[1])
        return cls(matrix, *(sparse.csr_array(shape, dtype=np.float32) for shape in shapes))

    def beside(self, columns: sparse.csr_array) -> Self:
        """With further columns, after the terms."""
        none = sparse.csr_array((self.grams.shape[0], columns.shape[1]), dtype=np.float32)
        whole, grams = (
            sparse.csr_array(sparse.hstack(parts, "csr"))
            for parts in ([self.whole, columns], [self.grams, none])
        )
        return replace(self, whole=whole, grams=grams)

    def take(self, rows: np.ndarray) -> Self:
        """Some texts, with only the words that they use, so that products with them are quick."""
        words = self.words[rows]
        used = np.flatnonzero(np.bincount(words.indices, minlength=words.shape[1]))
        return replace(self, whole=self.whole[rows], words=words[:, used], grams=self.grams[used])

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
    lengths: np.ndarray  # Each text's, in words.
    identities: np.ndarray  # The same for copies of one text.
    word_keys: np.ndarray  # Of the distinct words, sorted.

    @classmethod
    def of(cls, texts: Sequence[str], max_tokens: int | None, folding: int = FOLDING) -> Self:
        parts, start = [], 0
        for chunk in in_chunks(texts, _TEXTS_A_CALL):
            words = terms.words_of(as_tensor(chunk), max_tokens, folding)
            pairs, first = terms.pairs_of(words)
            keys, text = words.keys.numpy(), words.text.numpy().astype(np.int32) + start
            singles = keys[words.index]
            parts.append((words.distinct.numpy(), keys, singles, text, pairs, text[first]))
            start += len(chunk)
        joined = map(np.concatenate, zip(*parts, strict=True))
        spellings, keys, singles, text, pairs, pair_text = joined
        del parts, joined
        lengths = np.bincount(text, minlength=len(texts))
        keys, first = np.unique(keys, return_index=True)
        grams, gram_word = map(np.asarray, terms.grams_of(as_tensor(spellings[first].tolist())))

        columns, found = pd.factorize(np.concatenate([singles, pairs, grams]), sort=True)
        split, count = len(singles) + len(pairs), len(texts)
        owners = np.concatenate([text, pair_text])
        whole = _sublinear(sparse_counts(owners, columns[:split], (count, len(found))))
        del owners
        by_word = sparse_counts(text, pd.Index(keys).get_indexer(singles), (count, len(keys)))
        by_gram = sparse_counts(gram_word, columns[split:], (len(keys), len(found)))
        copies = identities(singles, lengths)
        return cls(found, whole, _sublinear(by_word), by_gram, lengths, copies, keys)

    def take(self, rows: np.ndarray | slice) -> Self:
        of_texts = "whole", "words", "lengths", "identities"
        return replace(self, **{name: getattr(self, name)[rows] for name in of_texts})

    def with_keys(self, keys: np.ndarray) -> Self:
        """These counts, with their columns rearranged to match a model's keys."""
        places = np.searchsorted(keys, self.keys)
        known = np.flatnonzero(keys[places] == self.keys)
        move = sparse_counts(known, places[known], (len(self.keys), len(keys)))
        return replace(self, keys=keys, whole=self.whole @ move, grams=self.grams @ move)

    def document_frequency(self) -> np.ndarray:
        """How many texts have each term. For character runs, words are taken as independent."""
        count = self.words.shape[0]
        share = np.bincount(self.words.indices, minlength=self.words.shape[1]) / (count + 1)
        of_grams = -(count + 1) * np.expm1(self.grams.sign().T @ np.log1p(-share))
        return np.bincount(self.whole.indices, minlength=len(self.keys)) + of_grams

    def _is_shared(self) -> np.ndarray:
        """For each term, whether two different texts have it."""
        of_texts = self.identities, self.identities
        low, high = _range_by_column(self.whole, *of_texts)
        first, last = _range_by_column(self.grams, *_range_by_column(self.words, *of_texts))
        return (low < high) | (first < last)

    def commonest(self, most: int) -> np.ndarray:
        """Sorted keys for a model, ending with one that no term has.

        Copies of a text, or its similar words, can make its own terms seem common. Such a term's
        place holds the key before it, where no search ends. Checkpoints depend on the places.
        """
        frequency = self.document_frequency()
        kept = np.argsort(-frequency, kind="stable")[:most]
        kept = np.sort(kept[frequency[kept] > FEWEST_TEXTS - 0.5])
        shared = np.where(self._is_shared()[kept], self.keys[kept], -1)
        return np.append(np.maximum.accumulate(shared), terms.KEYS)

    def spellings(self, idf: np.ndarray, kernel: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
        """The keys of the commonest words that are terms, and what each one's runs add up to.

        The sums have a column for each of the kernel's, and a last one for the squared length.
        """
        having = np.bincount(self.words.indices, minlength=len(self.word_keys))
        known = np.flatnonzero(np.isin(self.word_keys, self.keys))
        kept = np.sort(known[np.argsort(-having[known], kind="stable")[:most]])
        # Other ops sort `grams` in place, and the sums must not depend on whether they have run.
        grams = (self.grams[kept] @ sparse.diags_array(idf)).sorted_indices()
        return self.word_keys[kept], np.column_stack([grams @ kernel, grams @ idf])

    def idf(self) -> np.ndarray:
        return idf_of(self.document_frequency(), self.words.shape[0])

    def weighted(self, idf: np.ndarray) -> Features:
        whole, grams = (each @ sparse.diags_array(idf) for each in (self.whole, self.grams))
        return Features(
            _inverse_lengths(whole.power(2).sum(axis=1)) @ whole,
            _inverse_lengths(self.words.power(2) @ (self.grams @ idf**2)) @ self.words,
            grams,
        )
