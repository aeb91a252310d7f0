"""Parsing many rows of a CSV at once with Arrow, where it reads them just as `csv.reader` does.

Arrow numbers no lines and forgives stray quotes, so both are worked out from the bytes. Whatever
needs a note or a repair is left to the row-by-row reader in `delimited`.
"""

import codecs
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfwpl.readers.containers.decoding import Lines
from tfwpl.readers.tables import ArrowRows, Table

_BYTES_A_BLOCK = 2**21  # A longer row is never whole in one, so none passes the limit here.
_TAIL_BYTES = 256  # Left for later, so that blank lines or a footer do not spoil the last block.
_QUOTE, _CR, _LF = b'"\r\n'


def _whole_rows(content: bytes) -> np.ndarray:
    """The bytes up to the last line break that is outside quotes."""
    data, end = np.frombuffer(content, np.uint8), content.rfind(b"\n", 0, -_TAIL_BYTES) + 1
    quotes = int(np.count_nonzero(data[:end] == _QUOTE))
    while quotes % 2:
        start = content.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - content.count(_QUOTE, start, end), start
    return data[:end]


def _scan(data: np.ndarray, delimiter: str) -> tuple[np.ndarray, ...] | None:
    """Each line's end and its number of delimiters, and which lines end a row.

    None if a quote is inside a bare cell, or a carriage return stands alone.
    """
    is_mark = data == _LF
    is_mark |= data == _QUOTE
    is_mark |= data == ord(delimiter)
    kinds = data[marks := np.flatnonzero(is_mark)]
    is_quote, breaks = kinds == _QUOTE, np.flatnonzero(kinds == _LF)
    quotes, ends = marks[np.flatnonzero(is_quote)], marks[breaks] + 1
    quotes_so_far = is_quote.astype(np.int32).cumsum(dtype=np.int32)[breaks]
    outside = data[quotes[::2] - 1].tobytes() + data[quotes[1::2] + 1].tobytes()
    has_lone_cr = np.count_nonzero(data == _CR) > np.count_nonzero(data[ends - 2] == _CR)
    if has_lone_cr or outside.strip(f'{delimiter}"\r\n'.encode()):
        return None
    delimiters = np.diff(breaks - quotes_so_far, prepend=-1) - 1
    return ends, delimiters, np.flatnonzero(quotes_so_far % 2 == 0)


def _parsed(data: np.ndarray, names: list[str], delimiter: str) -> pa.RecordBatch | None:
    """None if a row has another width, or may be blank or a repeated header."""
    types = dict.fromkeys(names, pa.string())
    try:
        (batch,) = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
        ).to_batches()
    except ValueError:
        return None
    not_data, doubtful = pa.array(["", *names], pa.string()), np.ones(len(batch), bool)
    for column in reversed(batch.columns):
        doubtful &= np.array(pc.is_in(pc.utf8_trim_whitespace(column), not_data))
        if not doubtful.any():
            return batch
    return None


def _next_rows(table: Table, lines: Lines, content: bytes, delimiter: str) -> ArrowRows | None:
    """The whole rows that `content` starts with. `lines` moves on past them."""
    has_mark = codecs.BOM_UTF8[0] in content and codecs.BOM_UTF8 in content  # A byte is found fast.
    if has_mark or 0 in content or not len(data := _whole_rows(content)):
        return None
    with ThreadPoolExecutor() as beside:  # Neither Arrow nor NumPy holds the interpreter's lock.
        parsing = beside.submit(_parsed, data, table.columns, delimiter)
        scanned, batch = _scan(data, delimiter), parsing.result()
    if not scanned or batch is None or len(batch) != len(scanned[2]):  # Arrow drops empty lines.
        return None
    ends, delimiters, lasts = scanned
    firsts = np.append(0, lasts[:-1] + 1)
    numbers, spans = lines.number + 1 + firsts, lasts - firsts
    if spans.any():
        buffers = map(pa.py_buffer, (np.append(0, ends), data))
        is_blank = pc.utf8_is_space(pa.LargeStringArray.from_buffers(len(ends), *buffers))
        filled = np.add.reduceat(~np.array(is_blank), firsts)
        fitting = np.add.reduceat(delimiters == len(table.columns) - 1, firsts)
        if delimiter == "\t" and (2 * (fitting - 1) >= filled).any():
            return None
        is_long = (spans > 2) & (delimiter != "\t")
        table.saw_long_cell(0, spans[is_long & (fitting < filled)].sum(), like_rows=False)
        for row in np.flatnonzero(is_long & (fitting == filled)):
            table.saw_long_cell(numbers[row], spans[row], like_rows=True)
    table.bare_na_is_gap = table.bare_na_is_gap and content.find(b'"NA"', 0, len(data)) < 0
    lines.pass_over(len(data), len(ends))
    return ArrowRows(numbers, batch)


def arrow_chunks(table: Table, lines: Lines, delimiter: str) -> Iterator[ArrowRows | None]:
    """Blocks of the next rows. It yields None while the row-by-row reader must take over."""
    while content := lines.block(_BYTES_A_BLOCK):
        if rows := _next_rows(table, lines, content, delimiter):
            yield rows
            continue
        last = lines.number + len(content.splitlines())  # A lone carriage return ends one too.
        while lines.number < last:
            yield None
