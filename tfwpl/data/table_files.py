"""Telling a file's format, and opening it as a table."""

import contextlib
import io
import itertools
import json
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

from tfwpl.data.decoding import read_lines, unzipped
from tfwpl.data.delimited import read_delimited
from tfwpl.data.grids import fill_from_grid
from tfwpl.data.headers import TEXT_NAMES, has_names, name_key
from tfwpl.data.tables import SAMPLE_ROWS, Layout, Row, Table
from tfwpl.data.workbooks import read_workbook
from tfwpl.errors import InputError
from tfwpl.files import StrPath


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


def _fill_from_parquet(table: Table, stream: IO[bytes]) -> None:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream)
    table.columns = file.schema_arrow.names
    batches = file.iter_batches(batch_size=1024)
    table.rows = enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def _is_delimited(top: list[str], layout: Layout, names: Callable[[Sequence[str]], bool]) -> bool:
    """For a file whose name does not say. Sentences have commas too, so it takes more than that."""
    lines = [line.strip("\r\n") for line in top if line.strip()]
    rows = [[cell.strip('" ') for cell in re.split("[,;|\t]", line)] for line in lines]
    if not rows or layout.header is not None or any(map(str.isdecimal, layout.text_columns)):
        return bool(rows)
    return (
        all("\t" in line for line in lines[:2])
        or lines[0].startswith("sep=")
        or names(rows[0])
        or any(
            len(cells) > 1 and names(cells) and len(line.split()) <= 2 * len(cells)
            for cells, line in zip(rows, lines, strict=True)
        )
        or (bool(TEXT_NAMES & set(map(name_key, rows[0]))) and len(lines[0].split()) < 5)
    )


def _fill(table: Table, path: Path | None, layout: Layout, files: contextlib.ExitStack) -> None:
    def open_bytes() -> IO[bytes]:
        return sys.stdin.buffer if path is None else files.enter_context(path.open("rb"))

    head, stream = unzipped(open_bytes())
    if head.startswith((b"PK\x03\x04", b"PAR1\x15")):  # These two are read by seeking.
        in_place = path is not None and path.is_file() and open_bytes().read(4) == head[:4]
        content = b"" if in_place else stream.read()
        reopen = open_bytes if in_place else lambda: io.BytesIO(content)
        if head.startswith(b"PK"):
            return fill_from_grid(
                table, read_workbook(reopen, layout.sheet, table.notes), layout, None
            )
        return _fill_from_parquet(table, reopen())
    suffix = Path(table.name.lower().removesuffix(".gz")).suffix
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{table.name} is an old or encrypted Excel file. Save it as .xlsx or .csv."
        )
    if suffix == ".parquet":
        return _fill_from_parquet(table, io.BytesIO(stream.read()))

    lines = read_lines(head, stream, table.name, layout.encoding, table.notes)
    top = list(itertools.islice(lines, 20))
    lines = itertools.chain(top, lines)
    first = next((line.strip() for line in top if line.strip()), "")
    if suffix in (".jsonl", ".ndjson", ".json") or (
        first[:1] == "{" and first[-1:] == "}" and ":" in first
    ):
        rows = _json_rows(table, lines)
        sample = list(itertools.islice(rows, SAMPLE_ROWS))
        if not sample:
            raise InputError(f"{table.name} is empty.")
        table.columns = list(dict.fromkeys(key for _, row in sample for key in row))
        table.rows = itertools.chain(sample, rows)
        return None

    wanted = [*layout.text_columns, *layout.label_columns]

    def names(cells: Sequence[str]) -> bool:
        return has_names(cells, wanted)

    expected = "\t" if suffix in (".tsv", ".tab") else ","
    if suffix not in (".csv", ".tsv", ".tab") and not _is_delimited(top, layout, names):
        table.columns = ["text"]
        table.notes.append(f"Read {table.name} as one text a line. For a table, give --header.")
        table.rows = enumerate(({"text": line.rstrip("\r\n")} for line in lines), 1)
        return None
    records, delimiter = read_delimited(lines, table.name, expected, table.notes, names)
    return fill_from_grid(table, records, layout, delimiter)


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    """Each format's library has its own ways to say that a file is broken."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {error.filename}.") from error
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        SyntaxError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        cause = (
            getattr(error, "strerror", None)
            or f"it is truncated, corrupt or of another kind ({error})"
        )
        raise InputError(f"Cannot read {name}: {cause}.") from error


@contextlib.contextmanager
def open_table(source: StrPath, layout: Layout) -> Iterator[Table]:
    """Open a file, or standard input for "-". Its rows are read as they are asked for."""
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
