"""The formats that rows are written in. In each, a user's text stays text."""

import contextlib
import csv
import io
import json
import math
import pickle
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from tfwpl.errors import InputError, listing
from tfwpl.readers.headers import cell_text

Records = Sequence[dict[str, Any]]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_AFTER_SEMICOLON = re.compile(r";(?=[=+\-@]+[\w(])")  # Many locales' spreadsheets split there.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
# What a terminal would obey, and what reverses the direction of the cells after it.
_CONTROL = re.compile(r"\r(?!\n)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 2**20, 2**14, 2**15 - 1


def spreadsheet_safe(cell: Any) -> str:
    """An apostrophe keeps a text that looks like a formula from being run as one."""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    text = _AFTER_SEMICOLON.sub(";'", cell_text(cell))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _terminal_safe(cell: Any) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], spreadsheet_safe(cell))


def _cells(row: dict[str, Any], columns: Sequence[str], known: frozenset[str]) -> list[Any]:
    if not known.issuperset(row):
        raise InputError(
            f"A later row has new fields ({listing(row.keys() - known)}), and the table's header "
            "is already written. Use --format jsonl."
        )
    return list(map(row.get, columns))


def _write_delimited(
    delimiter: str, file: IO[str], columns: Sequence[str], batches: Iterable[Records]
) -> None:
    # Ending rows with CRLF also makes `csv` quote any cell that holds either character.
    writer, known = csv.writer(file, delimiter=delimiter), frozenset(columns)
    safe = _terminal_safe if file.isatty() else spreadsheet_safe
    writer.writerow(map(safe, columns))
    for batch in batches:
        writer.writerows(map(safe, _cells(row, columns, known)) for row in batch)
        file.flush()


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_json(row: dict[str, Any]) -> str:
    return json.dumps(_finite(row), default=cell_text)


def _write_jsonl(file: IO[str], columns: Sequence[str], batches: Iterable[Records]) -> None:
    for batch in batches:
        file.writelines(f"{_as_json(row)}\n" for row in batch)
        file.flush()


def _write_json(file: IO[str], columns: Sequence[str], batches: Iterable[Records]) -> None:
    file.write("[")
    for number, row in enumerate(row for batch in batches for row in batch):
        file.write(f"{',' * bool(number)}\n{_as_json(row)}")
    file.write("\n]\n")


def _encodable(cell: Any) -> str | None:
    return None if cell is None else cell_text(cell).encode(errors="replace").decode()


def _common_type(so_far: Any, cells: list[Any]) -> Any:
    """The Arrow type that holds these cells and the earlier ones. None if only text does."""
    import pyarrow as pa

    with contextlib.suppress(pa.ArrowException, ArithmeticError, TypeError, UnicodeError):
        types = [so_far, pa.array(cells).type]
        schemas = [pa.schema([("cell", each)]) for each in types]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        # Objects with different keys would gain each other's, and Parquet has no empty one.
        return None if "struct<" in str(common) else common
    return None


def _write_parquet(file: IO[bytes], columns: Sequence[str], batches: Iterable[Records]) -> None:
    """A column's type is known only after its last row, so the rows wait in a temporary file."""
    import pyarrow as pa
    import pyarrow.parquet

    types, count = dict.fromkeys(columns, pa.null()), 0
    with tempfile.TemporaryFile() as waiting:
        for batch in batches:
            for name in dict.fromkeys(name for row in batch for name in row):
                if (so_far := types.get(name, pa.null())) is not None:
                    types[name] = _common_type(so_far, [row.get(name) for row in batch])
            pickle.dump(batch, waiting)
            count += 1
        waiting.seek(0)
        schema = pa.schema(
            (name, pa.string() if kind is None else kind) for name, kind in types.items()
        )
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for _ in range(count):
                batch = pickle.load(waiting)
                cells = {name: [row.get(name) for row in batch] for name in types}
                cells |= {n: list(map(_encodable, cells[n])) for n in types if types[n] is None}
                writer.write_table(pa.table(cells, schema))


def _too_large_for_a_sheet(what: str, limit: int) -> InputError:
    return InputError(f"An xlsx sheet holds at most {limit:,} {what}. Write CSV or Parquet.")


def check_sheet_can_be_rewritten(path: Path, longest_cell: int) -> None:
    if longest_cell > _SHEET_CHARACTERS:
        raise _too_large_for_a_sheet("characters a cell", _SHEET_CHARACTERS)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            parts = [
                name for name in book.namelist() if re.search(r"(sheet|comments?)\d+\.xml$", name)
            ]
        if len(parts) > 1:
            raise InputError(
                f"{path} has further sheets or comments, which would be lost. Move them out."
            )


def _sheet_cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    # A spreadsheet keeps 15 digits of a number.
    is_number = isinstance(value, int | float) and abs(value) < 1e15
    if is_number or not (text := cell_text(value)):
        return value if is_number else None
    text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) > _SHEET_CHARACTERS:
        raise _too_large_for_a_sheet("characters a cell", _SHEET_CHARACTERS)
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # Never a formula.
    return cell


def _write_xlsx(file: IO[bytes], columns: Sequence[str], batches: Iterable[Records]) -> None:
    import openpyxl

    if len(columns) > _SHEET_COLUMNS:
        raise _too_large_for_a_sheet("columns", _SHEET_COLUMNS)
    book, known = openpyxl.Workbook(write_only=True), frozenset(columns)
    sheet = book.create_sheet()
    try:
        sheet.append([_sheet_cell(sheet, name) for name in columns])
        for number, row in enumerate((row for batch in batches for row in batch), 2):
            if number > _SHEET_ROWS:
                raise _too_large_for_a_sheet("rows", _SHEET_ROWS)
            sheet.append([_sheet_cell(sheet, cell) for cell in _cells(row, columns, known)])
    finally:
        book.save(file)  # This also removes openpyxl's temporary file.


Writer = Callable[[Any, Sequence[str], Iterable[Records]], None]
TEXT_WRITERS: dict[str, Writer] = {
    "csv": partial(_write_delimited, ","),
    "tsv": partial(_write_delimited, "\t"),
    "jsonl": _write_jsonl,
    "json": _write_json,
}
BINARY_WRITERS: dict[str, Writer] = {"parquet": _write_parquet, "xlsx": _write_xlsx}


@contextlib.contextmanager
def as_text(file: Any, format: str) -> Iterator[IO[str]]:
    # Excel reads a table as UTF-8 only if it starts with a byte order mark.
    encoding = "utf-8-sig" if format in ("csv", "tsv") else "utf-8"
    text = io.TextIOWrapper(file, encoding, "replace", newline="")
    try:
        yield text
    finally:
        text.detach()
