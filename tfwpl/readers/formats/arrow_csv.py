"""Parsing many rows of a CSV at once with Arrow, where it reads them just as `csv.reader` does.

Arrow numbers no lines and forgives stray quotes, so both are worked out from the bytes. Whatever
needs a note or a repair is left to the row-by-row reader in `delimited`.
"""

import codecs
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfwpl.readers.containers.decoding import MAX_ROW_BYTES, Lines
from tfwpl.readers.tables import ArrowRows, Table

_BYTES_A_BLOCK = 2**21
_QUOTE, _CR, _LF = b'"\r\n'


def _row_ends(data: np.ndarray, line_ends: np.ndarray, delimiter: str) -> np.ndarray:
    """The lines that end a row, from 0. There are none if a quote or a line's end is irregular."""
    quotes, edges = np.flatnonzero(data == _QUOTE), [ord(delimiter), _QUOTE, _CR, _LF]
    neighbours = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
    has_lone_cr = np.count_nonzero(data == _CR) > np.count_nonzero(data[line_ends - 2] == _CR)
    if has_lone_cr or not np.isin(neighbours, edges).all():
        return line_ends[:0]
    return np.flatnonzero(np.searchsorted(quotes, line_ends) % 2 == 0)


def _parsed(data: np.ndarray, names: list[str], delimiter: str) -> pa.RecordBatch | None:
    """None if a row has another width, or may be blank or a repeated header."""
    types = dict.fromkeys(names, pa.large_string())
    try:
        (batch,) = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
        ).to_batches()
    except ValueError:
        return None
    not_data, doubtful = pa.array(["", *names], pa.large_string()), np.ones(len(batch), bool)
    for column in reversed(batch.columns):
        doubtful &= np.array(pc.is_in(pc.utf8_trim_whitespace(column), not_data))
        if not doubtful.any():
            return batch
    return None


def _likeness(data: np.ndarray, ends: np.ndarray, delimiter: str, width: int) -> np.ndarray:
    """For each line, whether it has a row's number of delimiters, and whether it is not blank."""
    offsets = np.append(0, ends)
    counts = np.diff(np.searchsorted(np.flatnonzero(data == ord(delimiter)), offsets))
    lines = pa.LargeStringArray.from_buffers(len(ends), *map(pa.py_buffer, (offsets, data)))
    return np.array([counts + 1 == width, ~np.array(pc.utf8_is_space(lines))], np.int32)


def _next_rows(table: Table, lines: Lines, content: bytes, delimiter: str) -> ArrowRows | None:
    """The whole rows that `content` starts with. `lines` moves on past them."""
    if len(content) > MAX_ROW_BYTES or 0 in content:
        return None
    if not content.isascii() and codecs.BOM_UTF8 in content:
        return None
    data = np.frombuffer(content, np.uint8, content.rfind(b"\n") + 1)
    ends = np.flatnonzero(data == _LF) + 1
    if not len(lasts := _row_ends(data, ends, delimiter)):
        return None
    firsts, ends = np.append(0, lasts[:-1] + 1), ends[: lasts[-1] + 1]
    batch = _parsed(data[: ends[-1]], table.columns, delimiter)
    if batch is None or len(batch) != len(firsts):  # Arrow passes over empty lines.
        return None
    numbers, spans = lines.number + 1 + firsts, lasts - firsts
    if spans.any():
        likeness = _likeness(data, ends, delimiter, len(table.columns))
        fitting, filled = np.add.reduceat(likeness, firsts, axis=1)
        if delimiter == "\t" and (2 * (fitting - 1) >= filled).any():
            return None
        is_long = (spans > 2) & (delimiter != "\t")
        table.saw_long_cell(0, spans[is_long & (fitting < filled)].sum(), like_rows=False)
        for row in np.flatnonzero(is_long & (fitting == filled)):
            table.saw_long_cell(numbers[row], spans[row], like_rows=True)
    table.bare_na_is_gap = table.bare_na_is_gap and content.find(b'"NA"', 0, ends[-1]) < 0
    lines.pass_over(ends[-1], len(ends))
    return ArrowRows(numbers, batch)


class ArrowChunks:
    """Each call gives the next rows of `lines`, for as long as Arrow can read them."""

    def __init__(self, table: Table, lines: Lines, delimiter: str) -> None:
        self._table, self._lines, self._delimiter, self._retry_at = table, lines, delimiter, 0

    def __call__(self) -> Iterator[ArrowRows]:
        while self._lines.number >= self._retry_at:
            content = self._lines.block(_BYTES_A_BLOCK)
            if rows := _next_rows(self._table, self._lines, content, self._delimiter):
                yield rows
            else:
                self._retry_at = self._lines.number + content.count(b"\n") + 1
