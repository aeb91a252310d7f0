"""Learning which passages of long texts carry a label, from labels of the whole texts.

It is a multiple-instance SVM. A text scores as its best passage, and a passage as the sum of its
distinct words' and pairs' weights. Each round fits the SVM to the best passages of every text.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfwpl.models.linear import terms
from tfwpl.models.linear.features import Features, sparse_counts
from tfwpl.models.linear.solver import Solver
from tfwpl.text.limits import in_chunks
from tfwpl.text.words import as_tensor

WIDTH = 48  # In words. Passages overlap by half, so any 25 words in a row are whole in one.
_ROUNDS, _STRENGTH = 2, 0.5
_OF_A_POSITIVE, _OF_A_NEGATIVE, _MOST_OF_NEGATIVES = 2, 3, 4000  # Passages taken in a round.
_FIRST_POWER, _PRIOR_TEXTS = 4, 3
_TEXTS_A_CALL, _LABELS_A_BLOCK = 4096, 40


@dataclass(frozen=True)
class Passages:
    """Which of a model's terms each passage of some texts has."""

    terms: sparse.csr_array
    counts: np.ndarray  # How many passages each text has, which is at least one.

    @classmethod
    def of(
        cls, texts: Sequence[str], keys: np.ndarray, max_tokens: int | None, folding: int
    ) -> Self:
        def windows(chunk: Sequence[str]) -> terms.Windows:
            words = terms.words_of(as_tensor(chunk), max_tokens, folding)
            return terms.windows_of(words, len(chunk), WIDTH)

        return cls.of_windows(map(windows, in_chunks(texts, _TEXTS_A_CALL)), keys)

    @classmethod
    def of_windows(cls, chunks: Iterable[terms.Windows], keys: np.ndarray) -> Self:
        blocks, counts = [], []
        for windows in chunks:
            found, passage = terms.words_and_pairs(windows.words)
            distinct, index = map(np.asarray, tf.unique(found))
            columns = np.searchsorted(keys, distinct).astype(np.int32)
            known = (keys[columns] == distinct)[index]
            rows, shape = passage.numpy().astype(np.int32), (len(windows.text), len(keys))
            blocks.append(sparse_counts(rows[known], columns[index[known]], shape).sign())
            counts.append(np.bincount(windows.text))
        return cls(sparse.csr_array(sparse.vstack(blocks)), np.concatenate(counts).astype(int))

    @property
    def _starts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    @property
    def text(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def take(self, texts: np.ndarray) -> Self:
        counts = self.counts[texts]
        shift = np.repeat(self._starts[texts] - (counts.cumsum() - counts), counts)
        return type(self)(self.terms[shift + np.arange(counts.sum())], counts)

    def best_scores(self, kernel: sparse.csc_array) -> np.ndarray:
        """The score of each text's best passage, `(texts, labels)`."""
        blocks = (self.terms @ kernel[:, some].toarray() for some in _label_blocks(kernel.shape[1]))
        return np.hstack([np.maximum.reduceat(scores, self._starts) for scores in blocks])

    def ranks(self, scores: np.ndarray, most: int) -> np.ndarray:
        """Each passage's place in its text, from 0 for the best. All after `most` tie."""
        ranks, left = np.full(len(scores), most), scores.copy()
        for rank in range(most):
            peaks = np.repeat(np.maximum.reduceat(left, self._starts), self.counts)
            reaching = np.flatnonzero(left == peaks)
            best = reaching[np.searchsorted(reaching, self._starts)]
            ranks[best], left[best] = np.minimum(ranks[best], rank), -np.inf
        return ranks


def _label_blocks(labels: int) -> list[np.ndarray]:
    return np.array_split(np.arange(labels), labels // _LABELS_A_BLOCK + 1)


def associations(having: sparse.csr_array, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`(terms, labels)`: by how many standard errors a term's texts have more of a label.

    Longer texts have more of every term, so what length explains of a label is taken out first.
    """
    size, root = np.log1p(having.sum(axis=1)), np.sqrt(weights)[:, None]
    trend = root * np.vander(size - size.mean(), 3)
    surplus = root * targets - trend @ np.linalg.lstsq(trend, root * targets, rcond=None)[0]
    texts = having.T @ weights
    spread = np.sqrt((texts + _PRIOR_TEXTS) * (1 - texts / (weights.sum() + 1)))
    totals = having.T @ (root * surplus / (surplus.std(axis=0) + 1e-6)).astype(np.float32)
    return totals * ((texts > 0) / spread).astype(np.float32)[:, None]


def _fit_svm(
    rows: sparse.csr_array, truth: np.ndarray, weights: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weights and bias for some passages. A term of a larger scale is held back less."""
    used = np.flatnonzero(np.bincount(rows.indices, minlength=len(scales)) * scales)
    values = rows[:, used] @ sparse.diags_array(scales[used])
    length = np.float32(np.sqrt(values.data @ values.data / len(truth)) + 1e-6)
    solver = Solver(Features.plain(values / length), truth[:, None], weights)
    kernel, bias, _ = solver.solve(_STRENGTH)
    column = np.zeros(len(scales), np.float32)
    column[used] = kernel[:, 0] * scales[used] / length
    return column, float(bias[0])


def fit_passages(
    passages: Passages, having: sparse.csr_array, targets: np.ndarray, weights: np.ndarray
) -> tuple[sparse.csc_array, np.ndarray]:
    """The kernel, `(terms, labels)`, and the bias. `having` is the whole texts' terms, as ones."""
    text, kernels, bias = passages.text, [], np.zeros(targets.shape[1], np.float32)
    is_shared = having.sum(axis=0) > 1
    for labels in _label_blocks(targets.shape[1]):
        strengths = np.maximum(associations(having, targets[:, labels], weights), 0)
        strengths *= is_shared[:, None]
        kernel = strengths**_FIRST_POWER  # To begin with, the few surest terms pick the passages.
        negatives = [np.zeros(0, int)] * len(labels)
        for _ in range(_ROUNDS):
            for n, scores in enumerate((passages.terms @ kernel).T):
                truth = targets[text, labels[n]]
                ranks = passages.ranks(scores, max(_OF_A_POSITIVE, _OF_A_NEGATIVE))
                hard = np.flatnonzero(~truth & (ranks < _OF_A_NEGATIVE))
                hard = hard[np.argsort(-scores[hard], kind="stable")[:_MOST_OF_NEGATIVES]]
                negatives[n] = np.union1d(negatives[n], hard)
                rows = np.append(np.flatnonzero(truth & (ranks < _OF_A_POSITIVE)), negatives[n])
                kernel[:, n], bias[labels[n]] = _fit_svm(
                    passages.terms[rows],
                    truth[rows],
                    weights[text[rows]] / np.where(truth[rows], _OF_A_POSITIVE, 1),
                    np.maximum(strengths[:, n], 1) * is_shared,
                )
        kernels.append(sparse.csc_array(kernel))
    return sparse.csc_array(sparse.hstack(kernels)), bias
