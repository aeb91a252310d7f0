"""The model of a search: a linear SVM that is fitted anew to the answers so far."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tfwpl.models.linear.solver import Solver
from tfwpl.reports.reasons import explained
from tfwpl.rows import Rows
from tfwpl.search.pile_terms import PileTerms

_PRESUMED_NEGATIVES = 100  # Random unread rows. Without them the model knows only near misses.
_MOST_OF_A_CLASS = 1_500  # So that a refit stays quick, however much has been read.
_STRENGTH, _POSITIVES_WEIGHT, _VECTORS_WEIGHT = 0.1, 10.0, 1.0
_LIKENESS = 0.3  # To the positives' mean, beside the SVM's 1. It helps to find the last few.


def _some(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The earliest answers, which ranked highest, and a draw from the rest."""
    half = _MOST_OF_A_CLASS // 2
    return np.append(rows[:half], rng.permutation(rows[half:])[:half])


class Ranker:
    """Its rows are the pile's texts, and after them the examples from elsewhere."""

    def __init__(self, texts: Sequence[str], examples: Sequence[str], encoder: str | None) -> None:
        self._vectors = None
        if encoder:
            from tfwpl.search.vectors import Vectors

            self._vectors = _VECTORS_WEIGHT * Vectors(encoder, texts).of(texts, examples)
        self._terms = PileTerms([*texts, *examples])
        self._kernel = np.zeros((self._terms.features.whole.shape[1], 1), np.float32)

    def fit(
        self,
        positives: np.ndarray,
        negatives: np.ndarray,
        unread: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Every row's score."""
        presumed = rng.choice(unread, min(_PRESUMED_NEGATIVES, len(unread) // 2 + 1), replace=False)
        yes, no = _some(positives, rng), np.append(_some(negatives, rng), presumed)
        rows, is_yes = np.append(yes, no), np.arange(len(yes) + len(no)) < len(yes)
        weights = np.where(is_yes, _POSITIVES_WEIGHT / len(yes), 1 / len(no))
        features = self._terms.features.take(rows)
        if self._vectors is not None:
            features = features.beside(sparse.csr_array(self._vectors[rows]))
        kernel = Solver(features, is_yes[:, None], weights / weights.mean()).solve(_STRENGTH)[0]
        likeness = features.transposed_times(is_yes[:, None].astype(np.float32))
        of_terms, of_vectors = np.split(
            np.hstack([kernel, likeness], dtype="f"), [len(self._kernel)]
        )
        # SciPy is twice as quick on one column at a time.
        scores = np.column_stack([self._terms.features.times(own) for own in of_terms.T.copy()])
        scores = scores if self._vectors is None else scores + self._vectors @ of_vectors
        shares = np.array([1, _LIKENESS], np.float32) / scores[unread].std(axis=0).clip(1e-6)
        self._kernel = of_terms @ shares[:, None]
        return scores @ shares

    def phrases(self, text: str) -> list[str]:
        """The words that raise a text's score most, by the last fit. The vectors have no say."""

        def score(rows: Rows) -> np.ndarray:
            return self._terms.of_other(rows.texts).times(self._kernel)

        told = explained(score, Rows.of([text]), np.ones((1, 1), bool), {})[0, 0]
        return told.split("; ") if told else []
