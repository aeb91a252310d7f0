"""Telling a file's format, and opening it as a table."""

import contextlib
import io
import itertools
import json
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from tfwpl.errors import InputError
from tfwpl.readers.decoding import SAMPLE_BYTES, peek, read_lines
from tfwpl.readers.delimited import read_delimited
from tfwpl.readers.grids import fill_from_grid
from tfwpl.readers.headers import has_names, looks_delimited
from tfwpl.readers.in_memory import table_in_memory
from tfwpl.readers.layout import Layout
from tfwpl.readers.tables import Row, Table
from tfwpl.readers.workbooks import read_workbook

Reopen = Callable[[], IO[bytes]]
_DAMAGE = (OSError, EOFError, ValueError, KeyError, SyntaxError, zlib.error, zipfile.BadZipFile)


class _StandardInput(io.RawIOBase):
    """Closing this leaves the caller's standard input open."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return cast(io.BufferedReader, sys.stdin.buffer).readinto(buffer)


def _json_rows(table: Table, lines: Iterator[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip("\x1a \t\r\n"):
            table.skip("blank", number)
            continue
        try:
            value = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            value = error
        if not isinstance(value, dict | str):
            detail = f" ({value.msg})" if isinstance(value, json.JSONDecodeError) else ""
            raise InputError(
                f"Line {number:,} of {table.name} is not a JSON object{detail}. "
                "JSON Lines has one whole object on each line."
            )
        yield number, {"text": value} if isinstance(value, str) else value


def _json_lines(table: Table, lines: Iterator[str], layout: Layout) -> None:
    table.rows = _json_rows(table, lines)
    if not (sample := table.sample()):
        raise InputError(f"{table.name} is empty.")
    table.columns = list(dict.fromkeys(key for _, row in sample for key in row))


def _delimited(usual: str, table: Table, lines: Iterator[str], layout: Layout) -> None:
    is_header = partial(has_names, expected=layout.header_names)
    table.rows, delimiter = read_delimited(table, lines, usual, is_header)
    fill_from_grid(table, layout, delimiter)


def _unnamed(table: Table, lines: Iterator[str], layout: Layout) -> None:
    """For a file whose name does not say what it is."""
    top = list(itertools.islice(lines, 20))
    lines, told = itertools.chain(top, lines), any(map(str.isdecimal, layout.text_column))
    if told or layout.header is not None or looks_delimited(top, layout.header_names):
        return _delimited(",", table, lines, layout)
    table.columns = ["text"]
    table.notes.append(f"Read {table.name} as one text a line. For a table, give --header.")
    table.rows = enumerate(([line.rstrip("\r\n")] for line in lines), 1)


def _xlsx(table: Table, reopen: Reopen, layout: Layout) -> None:
    table.rows = read_workbook(reopen, layout.sheet, table.notes)
    fill_from_grid(table, layout)


def _old_excel(table: Table, reopen: Reopen, layout: Layout) -> None:
    raise InputError(f"{table.name} is an old or encrypted Excel file. Save it as .xlsx or .csv.")


def _parquet(table: Table, reopen: Reopen, layout: Layout) -> None:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(reopen())
    table.columns = file.schema_arrow.names
    batches = file.iter_batches(batch_size=1024)
    table.rows = enumerate((row for batch in batches for row in batch.to_pylist()), 1)


# A binary format is known by its first bytes, and a text format by its suffix.
BINARY_FORMATS = {b"PK\x03\x04": _xlsx, b"PAR1\x15": _parquet, b"\xd0\xcf\x11\xe0": _old_excel}
TEXT_FORMATS: dict[str, Callable[[Table, Iterator[str], Layout], None]] = {
    ".csv": partial(_delimited, ","),
    **dict.fromkeys((".tsv", ".tab"), partial(_delimited, "\t")),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _json_lines),
}


def _fill(table: Table, path: Path | None, layout: Layout, files: contextlib.ExitStack) -> None:
    def open_bytes() -> Any:
        return _StandardInput() if path is None else files.enter_context(path.open("rb"))

    # A pipe may be slow, and nothing is answered until this much has come.
    head, stream = peek(open_bytes(), 2**18 if path is None else SAMPLE_BYTES)
    suffix = Path(table.name.lower().removesuffix(".gz")).suffix
    for mark, read in BINARY_FORMATS.items():
        if head.startswith(mark) or (read, suffix) == (_parquet, ".parquet"):
            if path is not None and path.is_file() and open_bytes().read(4) == head[:4]:
                return read(table, open_bytes, layout)
            return read(table, partial(io.BytesIO, stream.read()), layout)  # They need to seek.
    lines = read_lines(head, stream, table.name, layout.encoding, table.notes)
    top = list(itertools.islice(lines, 20))
    first = next(filter(None, map(str.strip, top)), "")
    suffix = ".jsonl" if first[:1] + first[-1:] == "{}" and ":" in first else suffix
    return TEXT_FORMATS.get(suffix, _unnamed)(table, itertools.chain(top, lines), layout)


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    """Each format's library has its own ways to say that a file is broken."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {error.filename}.") from error
    except _DAMAGE as error:
        damage = f"it is truncated, corrupt or of another kind ({error})"
        raise InputError(
            f"Cannot read {name}: {getattr(error, 'strerror', '') or damage}."
        ) from error


@contextlib.contextmanager
def open_table(source: Any, layout: Layout) -> Iterator[Table]:
    """Open a file, standard input for "-", a DataFrame or a list. Rows are read on demand."""
    if not isinstance(source, str | os.PathLike):
        yield table_in_memory(source)
        return
    path = None if source == "-" else Path(source)
    table = Table("standard input" if path is None else path.name)

    def explained(rows: Iterator[Row]) -> Iterator[Row]:
        with _explaining(table.name):
            yield from rows

    with contextlib.ExitStack() as files:
        with _explaining(table.name):
            _fill(table, path, layout, files)
        table.rows = explained(table.rows)
        yield table
