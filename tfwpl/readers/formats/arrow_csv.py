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

from tfwpl.readers.containers.decoding import Lines
from tfwpl.readers.tables import ArrowRows, Table

_BYTES_A_BLOCK = 2**21  # A longer row is never whole in one, so none passes the limit here.
_QUOTE, _CR, _LF = b'"\r\n'


def _scan(data: np.ndarray, delimiter: str) -> tuple[np.ndarray, ...] | None:
    """Each line's end and its number of delimiters, and which lines end a row.

    None if a quote is inside a bare cell, or a carriage return stands alone.
    """
    marks = np.flatnonzero((data == _LF) | (data == _QUOTE) | (data == ord(delimiter)))
    is_quote, breaks = data[marks] == _QUOTE, np.flatnonzero(data[marks] == _LF)
    quotes, ends, quotes_so_far = marks[is_quote], marks[breaks] + 1, is_quote.cumsum()[breaks]
    outside = data[quotes[::2] - 1].tobytes() + data[quotes[1::2] + 1].tobytes()
    has_lone_cr = np.count_nonzero(data == _CR) > np.count_nonzero(data[ends - 2] == _CR)
    if has_lone_cr or outside.strip(f'{delimiter}"\r\n'.encode()):
        return None
    delimiters = np.diff(breaks - quotes_so_far, prepend=-1) - 1
    return ends, delimiters, np.flatnonzero(quotes_so_far % 2 == 0)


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


def _next_rows(table: Table, lines: Lines, content: bytes, delimiter: str) -> ArrowRows | None:
    """The whole rows that `content` starts with. `lines` moves on past them."""
    has_mark = codecs.BOM_UTF8[0] in content and codecs.BOM_UTF8 in content  # A byte is found fast.
    data = np.frombuffer(content, np.uint8, content.rfind(b"\n") + 1)
    if has_mark or 0 in content or not (scanned := _scan(data, delimiter)) or not len(scanned[2]):
        return None
    ends, delimiters, lasts = scanned
    firsts, ends = np.append(0, lasts[:-1] + 1), ends[: lasts[-1] + 1]
    batch = _parsed(data[: ends[-1]], table.columns, delimiter)
    if batch is None or len(batch) != len(firsts):  # Arrow passes over empty lines.
        return None
    numbers, spans = lines.number + 1 + firsts, lasts - firsts
    if spans.any():
        buffers = map(pa.py_buffer, (np.append(0, ends), data))
        is_blank = pc.utf8_is_space(pa.LargeStringArray.from_buffers(len(ends), *buffers))
        filled = np.add.reduceat(~np.array(is_blank), firsts)
        fitting = np.add.reduceat(delimiters[: len(ends)] == len(table.columns) - 1, firsts)
        if delimiter == "\t" and (2 * (fitting - 1) >= filled).any():
            return None
        is_long = (spans > 2) & (delimiter != "\t")
        table.saw_long_cell(0, spans[is_long & (fitting < filled)].sum(), like_rows=False)
        for row in np.flatnonzero(is_long & (fitting == filled)):
            table.saw_long_cell(numbers[row], spans[row], like_rows=True)
    table.bare_na_is_gap = table.bare_na_is_gap and content.find(b'"NA"', 0, ends[-1]) < 0
    lines.pass_over(ends[-1], len(ends))
    return ArrowRows(numbers, batch)


def arrow_chunks(table: Table, lines: Lines, delimiter: str) -> Iterator[ArrowRows | None]:
    """The next rows of `lines`. None for as long as they are in a block that Arrow cannot read."""
    while content := lines.block(_BYTES_A_BLOCK):
        if rows := _next_rows(table, lines, content, delimiter):
            yield rows
            continue
        last = lines.number + content.count(b"\n")
        while lines.number <= last:
            yield None
