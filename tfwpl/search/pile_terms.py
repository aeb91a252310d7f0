"""The TF-IDF of a pile's words, pairs and runs of characters, built a part at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from tfwpl.console import progress
from tfwpl.errors import InputError
from tfwpl.models.linear.features import Counts, Features, idf_of
from tfwpl.models.linear.terms import KEYS

_TEXTS_A_PART = 5_000
_RUNS_WEIGHT, _SHORT = 0.5, 30  # Beside the words' 1, in a text of up to so many words.


def _compact(
    matrix: sparse.csr_array, columns: np.ndarray | None = None, width: int = 0
) -> sparse.csr_array:
    """With 32-bit indices, and with its columns moved to `columns` of `width`, if given."""
    indices = matrix.indices if columns is None else columns[matrix.indices]
    cells = matrix.data, indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sparse.csr_array(cells, (matrix.shape[0], width or matrix.shape[1]))


def _stacked(parts: list[sparse.csr_array]) -> sparse.csr_array:
    """It empties `parts`, to free their memory."""
    stacked = sparse.csr_array(sparse.vstack(parts, "csr"))
    parts.clear()
    return stacked


def _counted(texts: Sequence[str]) -> list[Counts]:
    parts = []
    with progress(total=len(texts), desc="words", unit="text") as bar:
        for start in range(0, len(texts), _TEXTS_A_PART):
            own = Counts.of(some := texts[start : start + _TEXTS_A_PART], None)
            matrices = {name: _compact(getattr(own, name)) for name in ("whole", "words", "grams")}
            parts.append(replace(own, **matrices))
            bar.update(len(some))
    return parts


class PileTerms:
    def __init__(self, texts: Sequence[str]) -> None:
        parts = _counted(texts)
        keys, places = np.unique(np.concatenate([own.keys for own in parts]), return_inverse=True)
        if not len(keys):
            raise InputError("The texts hold no words. Is the text column the right one?")
        frequency = np.bincount(places, np.concatenate([own.document_frequency() for own in parts]))
        idf = idf_of(frequency, len(texts))
        self._keys, self._idf = (
            np.append(keys[idf > 0], KEYS),
            np.append(idf[idf > 0], np.float32(0)),
        )
        self._highest_idf = np.log((1 + len(texts)) / 2) + 1
        word_keys = np.unique(np.concatenate([own.word_keys for own in parts]))
        del keys, places, frequency, idf

        whole, words, grams = [], [], []
        met = np.zeros(0, int)  # The words whose runs are in `grams`, in that order.
        while parts:
            counts = parts.pop(0)
            own = self._weighted(counts)
            whole.append(_compact(own.whole))
            columns = np.searchsorted(word_keys, counts.word_keys)
            words.append(_compact(own.words, columns, len(word_keys)))
            new = np.flatnonzero(~np.isin(columns, met))
            grams.append(_compact(own.grams[new]))
            met = np.append(met, columns[new])
        self.features = Features(_stacked(whole), _stacked(words), _stacked(grams)[np.argsort(met)])

    def _weighted(self, counts: Counts) -> Features:
        known = counts.with_keys(self._keys)
        features, squares = known.weighted(self._idf), known.whole.power(2)
        # Terms that no other text has get no column, but they count towards a text's length.
        shared = squares @ self._idf**2
        alone = (counts.whole.power(2).sum(axis=1) - squares.sum(axis=1)) * self._highest_idf**2
        of_whole = shared / (shared + alone.clip(0) + 1e-9)
        # Long texts all have much the same runs of characters, which then blur their words.
        of_runs = _RUNS_WEIGHT * np.sqrt(_SHORT / counts.lengths.clip(_SHORT))
        whole, words = (sparse.diags_array(np.sqrt(own, dtype="f")) for own in (of_whole, of_runs))
        return replace(features, whole=whole @ features.whole, words=words @ features.words)

    def of_other(self, texts: Sequence[str]) -> Features:
        """The same terms, for texts that are not in the pile."""
        return self._weighted(Counts.of(texts, None))
