"""Which labels each row has, whatever form an output's labels come in."""

import math
import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tfwpl.decisions.arrays import UnknownLabels, as_flags, as_labels, codings_of
from tfwpl.errors import InputError, listing
from tfwpl.keras_data import leaves

_VOID_IDS = (255, 65535)  # What image masks use for "no label".
PADDING = -(2.0**25)  # Fills out uneven rows while they are counted. No `ignore_class` is so low.


def _flags(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.coo_array((np.ones(len(rows), bool), (rows, columns)), shape).tocsr()


def _counted(labels: np.ndarray, weights: Any) -> np.ndarray:
    """Which of the labels have a weight above zero."""
    if weights is None:
        return np.ones(labels.shape, bool)
    counted = (weights.toarray() if sparse.issparse(weights) else np.asarray(weights)) > 0
    if counted.ndim > labels.ndim or counted.shape[-1] not in (1, labels.shape[counted.ndim - 1]):
        counted = counted.any(axis=-1)
    return np.broadcast_to(counted.T, labels.T.shape).T


def _counted_cells(cells: sparse.coo_array, weights: Any, ignored: tuple[float, ...]) -> np.ndarray:
    """Which of a sparse matrix's stored labels count."""
    counted = ~np.isin(cells.data, ignored)
    if weights is not None and weights.ndim == 1:
        counted &= weights[cells.row] > 0
    return counted


def _positives(labels: np.ndarray, counted: np.ndarray) -> np.ndarray:
    # What does not count is checked as a 1, which suits both 0/1 and -1/+1.
    return as_flags(np.where(counted, labels, 1)) & counted


class Coding(NamedTuple):
    """How to read one output's labels: as these class `ids`, or, without any, as 0/1 columns."""

    ids: np.ndarray | None
    ignored: tuple[float, ...]
    negative: int = 0  # How "no" is written: -1 among labels of -1 and +1.

    def presence(self, labels: Any, weights: Any) -> sparse.csr_array:
        """`(rows, labels)`. With a label a token or a pixel, a row has all that any of them has."""
        if sparse.issparse(labels):
            cells = sparse.coo_array(labels)
            kept = _positives(cells.data, _counted_cells(cells, weights, self.ignored))
            return _flags(cells.row[kept], cells.col[kept], cells.shape)
        counted = _counted(labels, weights) & ~np.isin(labels, self.ignored)
        if self.ids is None:
            flags = _positives(labels, counted)
            columns = labels.shape[-1] if labels.ndim > 1 else 1
            return sparse.csr_array(flags.reshape(len(labels), -1, columns).any(axis=1))
        # Only the first of a run of equal labels says anything new, and masks are mostly runs.
        flat, counted = labels.reshape(len(labels), -1), counted.reshape(len(labels), -1)
        counted[:, 1:] &= (flat[:, 1:] != flat[:, :-1]) | ~counted[:, :-1]
        columns = np.searchsorted(self.ids, flat[counted])
        return _flags(np.nonzero(counted)[0], columns, (len(labels), len(self.ids)))


class Tally:
    """Counts one output's labels a chunk at a time, before it is known how they are coded."""

    def __init__(self, ignore_class: int | None) -> None:
        self._ignored = (PADDING,) if ignore_class is None else (PADDING, float(ignore_class))
        self._with_value: Counter[float] = Counter()
        self._with_flag: Any = 0
        self._odd: float | None = None  # A value that is no class id.
        self._codings = np.zeros(2, bool)

    def _add_sparse(self, labels: Any, weights: Any) -> sparse.coo_array:
        """Note how the labels are coded, and return them without any -1."""
        cells = sparse.coo_array(labels, copy=True)
        self._codings |= codings_of(cells.data[_counted_cells(cells, weights, self._ignored)])
        self._codings[1] |= cells.nnz < math.prod(cells.shape) and 0 not in self._ignored
        cells.data[cells.data == -1] = 0
        return cells

    def add(self, labels: Any, weights: Any) -> None:
        if sparse.issparse(labels):
            labels = self._add_sparse(labels, weights)
        else:
            labels = as_labels(labels)
            labels = labels.view(np.uint8) if labels.dtype == bool else labels
            is_whole = np.isfinite(labels) & (labels == np.round(labels))
            counted = _counted(labels, weights) & ~np.isin(labels, self._ignored)
            if (odd := labels[counted & ~is_whole]).size:
                self._odd = float(odd.max())
            values = np.unique(labels[counted & is_whole])
            self._codings |= codings_of(values) | codings_of(odd)
            rows = Coding(values, ()).presence(labels, counted & is_whole).sum(axis=0)
            self._with_value.update(dict(zip(values.tolist(), rows.tolist(), strict=True)))
            labels = np.where(is_whole, labels == 1, labels)
        self._with_flag += Coding(None, self._ignored).presence(labels, weights).sum(axis=0)

    def result(self) -> tuple[Coding, np.ndarray]:
        """The coding, and the number of rows that have each of its labels."""
        values = sorted(self._with_value)
        void = [value for value in values if value < 0]
        if values[-1:] and values[-1] in _VOID_IDS and values[-1] - 1 not in values:
            # In a mask of 0 and 255 alone, 255 is the class.
            void += values[-1:] if len(values) - len(void) > 2 else []
        ids = [value for value in values if value not in void]
        as_ids = max(ids, default=0) > 1
        if not as_ids and self._codings.all():
            raise UnknownLabels.with_advice("Leave those rows out, or pass `ignore_class=-1`.")
        if not as_ids and -1 in void:
            void.remove(-1)
        if void:
            warnings.warn(
                f"Taking {listing([int(value) for value in void])} in `y` for 'no label', not for "
                "a rare class. Give `ignore_class` to say so.",
                stacklevel=4,
            )
        ignored = (*self._ignored, *void)
        if not as_ids:
            return Coding(None, ignored, -1 if self._codings[0] else 0), np.asarray(self._with_flag)
        if self._odd is not None:
            raise InputError(f"Class ids must be whole numbers from 0. Received: {self._odd:g}")
        return Coding(np.array(ids), ignored), np.array([self._with_value[each] for each in ids])


class Outputs:
    """The labels of all of a model's outputs, side by side. Tally every row, then `finish`."""

    def __init__(self, ignore_class: int | None) -> None:
        self.ignore_class = ignore_class
        self._tallies: dict[int, Tally] = {}
        self._refusals: dict[int, InputError] = {}
        self._codings: dict[int, Coding] = {}  # By the output's place among the leaves of `y`.
        self._owners: list[tuple[int, int]] = []
        self.rows = 0

    @staticmethod
    def _pairs(y: Any, sample_weight: Any) -> list[tuple[Any, Any]]:
        labels, weights = leaves(y), leaves(sample_weight)
        if len(weights) != len(labels):
            shared = len(weights) == 1 and not isinstance(sample_weight, dict)
            weights = [weights[0] if shared else None] * len(labels)
        return list(zip(labels, weights, strict=True))

    def tally(self, y: Any, sample_weight: Any) -> None:
        pairs = self._pairs(y, sample_weight)
        self.rows += pairs[0][0].shape[0]
        for place, pair in enumerate(pairs):
            try:
                if place not in self._refusals:
                    self._tallies.setdefault(place, Tally(self.ignore_class)).add(*pair)
            except InputError as error:
                self._refusals[place] = error

    def finish(self) -> np.ndarray:
        """The number of rows that have each label. An output that is no class has no labels."""
        counts = []
        for place, tally in self._tallies.items():
            try:
                if place not in self._refusals:
                    self._codings[place], positives = tally.result()
                    self._owners += [(place, label) for label in range(len(positives))]
                    counts.append(positives)
            except UnknownLabels:
                raise  # Left unbalanced, such an output would still be trained on.
            except InputError as error:
                self._refusals[place] = error
        if self._refusals and not counts:
            raise next(iter(self._refusals.values()))
        for place, reason in self._refusals.items():
            warnings.warn(f"Output {place + 1} is not balanced. {reason}", stacklevel=3)
        if not any(map(np.any, counts)):
            raise InputError(f"`y` has no positives among its {self.rows:,} rows.")
        return np.concatenate(counts)

    def presence(self, y: Any, sample_weight: Any) -> sparse.csr_array:
        pairs = self._pairs(y, sample_weight)
        blocks = [coding.presence(*pairs[place]) for place, coding in self._codings.items()]
        return sparse.csr_array(sparse.hstack(blocks))

    def padding(self, place: int) -> int:
        """What fills out an output's uneven rows: "no label" if there is one, or else "no"."""
        if self.ignore_class is not None:
            return self.ignore_class
        return self._codings[place].negative if place in self._codings else 0

    @property
    def of_labels(self) -> np.ndarray:
        """For each label, the place of the output that it belongs to."""
        return np.array([place for place, _ in self._owners])

    def locate(self, label: int) -> tuple[int, Coding, int]:
        """A label's output, that output's coding, and the label's place in it."""
        place, index = self._owners[label]
        return place, self._codings[place], index
