"""Keeping a large file's rows and texts in temporary files, and not in memory."""

import itertools
import pickle
import tempfile
from collections.abc import Iterator

from tfwpl.readers.tables import Row

_ROWS_A_CHUNK, _BYTES_IN_MEMORY, _SIZED_BY_EVERY = 2048, 2**25, 64


class RowSpool:
    """A stream of rows that can be read again, a chunk at a time. The first stay in memory."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self.first: list[Row] = []
        self.count, self._starts, size = 0, list[int](), 0
        while chunk := list(itertools.islice(rows, _ROWS_A_CHUNK)):
            self.count += len(chunk)
            if size < _BYTES_IN_MEMORY:
                self.first += chunk
                size += _SIZED_BY_EVERY * len(repr(chunk[::_SIZED_BY_EVERY]))
                continue
            if not self._starts:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as this does.
            self._starts.append(self._file.tell())
            pickle.dump(chunk, self._file)

    @property
    def is_large(self) -> bool:
        return bool(self._starts)

    def chunks(self) -> Iterator[list[Row]]:
        yield self.first
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)

    def __iter__(self) -> Iterator[Row]:
        return itertools.chain.from_iterable(self.chunks())
