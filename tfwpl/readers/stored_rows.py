"""All of a table's rows, kept to be read several times. A large table's go to a temporary file."""

import itertools
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfwpl.readers.tables import ArrowRows, Table, TableRow, distinct_cells

_ROWS_A_CHUNK, _BYTES_IN_MEMORY, _SIZED_BY_EVERY = 512, 2**25, 64


def _chunks(table: Table) -> Iterator[Any]:
    """Arrow skips rows that were read ahead, so first comes a chunk longer than any sample."""
    while rows := list(itertools.islice(table.rows, _ROWS_A_CHUNK)):
        yield rows
        if not table.export.tool:  # An export may drop or widen each row.
            yield from itertools.takewhile(bool, table.arrow_chunks)


class StoredRows:
    def __init__(self, table: Table) -> None:
        self.table, self.in_memory = table, list[Sequence[TableRow]]()
        self._starts, numbers, size = list[int](), [np.zeros(0, int)], 0
        for rows in _chunks(table):
            if isinstance(rows, ArrowRows):
                numbers.append(rows.numbers)
                size += rows.batch.nbytes
            else:
                numbers.append(np.array([number for number, _ in rows]))
                size += _SIZED_BY_EVERY * len(repr(rows[::_SIZED_BY_EVERY]))
            if size < _BYTES_IN_MEMORY or not self.in_memory:
                self.in_memory.append(rows)
                continue
            if not self._starts:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as this does.
            self._starts.append(self._file.tell())
            pickle.dump(rows, self._file)
        self.numbers = np.concatenate(numbers)

    def chunks(self) -> Iterator[Sequence[TableRow]]:
        yield from self.in_memory
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)

    def sample(self, most: int) -> list[TableRow]:
        """Rows at even steps through the whole table."""
        step, passed, found = len(self.numbers) // most + 1, 0, list[TableRow]()
        for rows in self.chunks():
            found += rows[-passed % step :: step]
            passed += len(rows)
        return found

    def records(self) -> Iterator[dict[str, Any]]:
        return (self.table.record(cells) for rows in self.chunks() for _, cells in rows)

    def cells(self, column: str) -> Iterator[Any]:
        return (cell for rows in self.chunks() for cell in self.table.cells(rows, column))

    def distinct(self, column: str) -> tuple[list[Any], np.ndarray]:
        """The column's different cells, and which of them each row has."""
        found, indices = list[Any](), []
        for rows in self.chunks():
            cells, own = self.table.distinct(rows, [column])
            indices.append(own[:, 0] + len(found))
            found += cells
        cells, merged = distinct_cells(found)
        return cells, merged[np.concatenate(indices)]
