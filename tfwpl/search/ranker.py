"""The model of a search: linear SVMs that are fitted anew to the answers so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tfwpl.models.linear.features import Features
from tfwpl.models.linear.solver import Solver
from tfwpl.reports.reasons import explained
from tfwpl.rows import Rows
from tfwpl.search.pile_terms import PileTerms
from tfwpl.search.topics import topic_vectors

_PRESUMED_NEGATIVES = 100  # Random unread rows. Without them the model knows only near misses.
_MOST_OF_A_CLASS = 1_500  # So that a refit stays quick, however much has been read.
_STRENGTH, _POSITIVES_WEIGHT = 0.1, 10.0


class _View(NamedTuple):
    """Vectors with an SVM of their own. In the terms' SVM they would drown the terms."""

    vectors: np.ndarray
    strength: float
    share: float  # Beside the terms' 1, in standard deviations of the unread rows' scores.


def _some(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The earliest answers, which ranked highest, and a draw from the rest."""
    half = _MOST_OF_A_CLASS // 2
    return np.append(rows[:half], rng.permutation(rows[half:])[:half])


class Ranker:
    """Its rows are the pile's texts, and after them the examples from elsewhere."""

    def __init__(self, texts: Sequence[str], examples: Sequence[str], encoder: str | None) -> None:
        self._views = []
        if encoder:
            from tfwpl.search.vectors import Vectors

            self._views.append(_View(Vectors(encoder, texts).of(texts, examples), 0.01, 1.5))
        self._terms = PileTerms([*texts, *examples])
        self._views.append(_View(topic_vectors(self._terms.features.whole), 0.03, 0.8))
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

        def kernel_for(features: Features, strength: float) -> np.ndarray:
            solver = Solver(features, is_yes[:, None], weights / weights.mean())
            return solver.solve(strength)[0].astype(np.float32)

        def standardised(scores: np.ndarray) -> np.ndarray:
            return scores[:, 0] / max(scores[unread].std(), 1e-6)

        self._kernel = kernel_for(self._terms.features.take(rows), _STRENGTH)
        scores = standardised(self._terms.features.times(self._kernel))
        for vectors, strength, share in self._views:
            kernel = kernel_for(Features.plain(sparse.csr_array(vectors[rows])), strength)
            scores += share * standardised(vectors @ kernel)
        return scores

    def phrases(self, text: str) -> list[str]:
        """The words that raise a text's score most, by the last fit. Only the terms have a say."""

        def score(rows: Rows) -> np.ndarray:
            return self._terms.of_other(rows.texts).times(self._kernel)

        told = explained(score, Rows.of([text]), np.ones((1, 1), bool), {})[0, 0]
        return told.split("; ") if told else []
