"""Keeping a large file's rows and texts in temporary files, and not in memory."""

import itertools
import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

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


class MappedTexts(Sequence[str]):
    """Texts in a memory-mapped file. A selection of them shares it."""

    def __init__(self, content: mmap.mmap, spans: np.ndarray) -> None:
        self._content, self._spans = content, spans

    @classmethod
    def of(cls, chunks: Iterable[Sequence[str]]) -> Self:
        with tempfile.TemporaryFile() as file:
            lengths = [np.zeros(1, int)]
            for chunk in chunks:
                encoded = [text.encode(errors="surrogatepass") for text in chunk]
                file.write(b"".join(encoded))
                lengths.append(np.fromiter(map(len, encoded), int))
            file.write(b" ")  # An empty file cannot be mapped.
            file.flush()
            content, ends = mmap.mmap(file.fileno(), 0), np.concatenate(lengths).cumsum()
        return cls(content, np.stack([ends[:-1], ends[1:]], axis=1))

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: Any) -> Any:
        spans = self._spans[index].reshape(-1, 2).tolist()
        texts = [self._content[start:end].decode(errors="surrogatepass") for start, end in spans]
        return texts if isinstance(index, slice) else texts[0]

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _ROWS_A_CHUNK):
            yield from self[start : start + _ROWS_A_CHUNK]

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self._content, self._spans[rows])

    def __add__(self, other: Sequence[str]) -> "MappedTexts":
        if isinstance(other, MappedTexts) and other._content is self._content:
            return MappedTexts(self._content, np.vstack([self._spans, other._spans]))
        return MappedTexts.of(
            part[start : start + _ROWS_A_CHUNK]
            for part in (self, other)
            for start in range(0, len(part), _ROWS_A_CHUNK)
        )

    def __radd__(self, other: Sequence[str]) -> "MappedTexts":
        return MappedTexts.of([other]) + self
