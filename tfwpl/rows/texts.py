"""Strings in Arrow. The bytes of many texts lie in a mapped file, which all their splits share."""

import itertools
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

_ROWS_A_CHUNK, _BYTES_IN_MEMORY = 2048, 2**25


def as_arrow(strings: Sequence[str] | pa.Array) -> pa.Array:
    if isinstance(strings, pa.Array):
        return strings.cast(pa.large_string())
    try:
        return pa.array(strings, pa.large_string())
    except UnicodeError:  # JSON can hold half of a surrogate pair, and it must come back as it was.
        encoded = [each.encode(errors="surrogatepass") for each in strings]
        return pa.array(encoded, pa.large_binary()).view(pa.large_string())


def as_strings(array: pa.Array) -> list[str]:
    try:
        return array.to_pylist()
    except UnicodeError:
        encoded = array.view(pa.large_binary()).to_pylist()
        return [each.decode(errors="surrogatepass") for each in encoded]


def text_column(chunks: Iterable[Sequence[str] | pa.Array]) -> pa.DictionaryArray:
    """Each row holds only its text's number, so that taking rows copies no text."""
    lengths = [np.zeros(1, np.int64)]
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        for array in filter(len, map(as_arrow, chunks)):
            _, offsets, content = array.buffers()
            ends = np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]
            file.write(content[ends[0] : ends[-1]])
            lengths.append(np.diff(ends))
        is_large = file.tell() > _BYTES_IN_MEMORY
        file.seek(0)
        content = mmap.mmap(file.fileno(), 0) if is_large else file.read()
    ends = np.concatenate(lengths).cumsum()
    texts = pa.LargeStringArray.from_buffers(len(ends) - 1, *map(pa.py_buffer, (ends, content)))
    return pa.DictionaryArray.from_arrays(np.arange(len(texts), dtype=np.int32), texts)


class TextView(Sequence[str]):
    """A text column as a sequence of strings, which are made only as they are asked for."""

    def __init__(self, column: pa.DictionaryArray) -> None:
        self.numbers, self.store = column.indices.to_numpy(), column.dictionary
        self.source = self.store.buffers()[1].address

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        texts = as_strings(self.store.take(np.atleast_1d(self.numbers[index])))
        return texts if isinstance(index, slice) else texts[0]

    def __eq__(self, other: object) -> bool:
        """Whether both are the same rows of one source."""
        if not isinstance(other, TextView) or other.source != self.source:
            return False
        return np.array_equal(self.numbers, other.numbers)

    def chunks(self) -> Iterator[list[str]]:
        return (self[n : n + _ROWS_A_CHUNK] for n in range(0, len(self), _ROWS_A_CHUNK))

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.chunks())


def joined_texts(parts: Sequence[TextView]) -> pa.DictionaryArray:
    if len({part.source for part in parts}) > 1:
        return text_column(chunk for part in parts for chunk in part.chunks())
    numbers = np.concatenate([part.numbers for part in parts])
    return pa.DictionaryArray.from_arrays(numbers, parts[0].store)
