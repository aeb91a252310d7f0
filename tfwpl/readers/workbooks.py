"""Reading the rows of an xlsx sheet."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import IO, Any

from tfwpl.errors import unknown
from tfwpl.readers.tables import Row


def _open(stream: IO[bytes], data_only: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
        return openpyxl.load_workbook(stream, read_only=True, data_only=data_only)


def _rows(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # Some writers record a wrong size.
    return enumerate(sheet.iter_rows(), 1)


def _length(sheet: Any) -> int:
    """Rows that hold something, counted up to a thousand: a sheet's recorded size may be wrong."""
    rows = (row for _, row in itertools.islice(_rows(sheet), 1000))
    return sum(any(cell.value is not None for cell in row) for row in rows)


def _value(cell: Any, stored: Any) -> Any:
    """`stored` is the same cell, with any formula replaced by its stored result."""
    from openpyxl.utils.escape import unescape

    if stored.data_type == "e":  # #N/A and the like.
        return None
    if stored.value is None and stored.data_type == "n" and cell.data_type == "f":
        return str(cell.value)  # Never calculated, so it is a text that begins with "=".
    return unescape(stored.value) if isinstance(stored.value, str) else stored.value


def read_workbook(
    reopen: Callable[[], IO[bytes]], sheet: str | None, notes: list[str]
) -> Iterator[Row]:
    """The named sheet, or the longest visible one; of long ones, the first."""
    book = _open(reopen(), data_only=False)
    if sheet is None:
        visible = [each for each in book.worksheets if each.sheet_state == "visible"]
        sheet = max(visible or book.worksheets, key=_length).title
        if len(visible) > 1:
            notes.append(f"Read the sheet {sheet!r}. Choose another with --sheet.")
    elif sheet not in book.sheetnames:
        raise unknown("sheet", sheet, book.sheetnames)

    results = None
    for number, row in _rows(book[sheet]):
        stored = row
        if any(cell.data_type == "f" for cell in row):
            results = results or _rows(_open(reopen(), data_only=True)[sheet])
            stored = next(cells for place, cells in results if place == number)
        yield number, list(map(_value, row, stored))
