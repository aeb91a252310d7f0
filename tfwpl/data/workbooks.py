"""Reading the rows of an xlsx sheet."""

import warnings
from collections.abc import Callable, Iterator
from typing import IO, Any

from tfwpl.data.delimited import Record
from tfwpl.errors import unknown


def _open(stream: IO[bytes], data_only: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
        return openpyxl.load_workbook(stream, read_only=True, data_only=data_only)


def _rows(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # Some writers record a wrong size.
    return enumerate(sheet.iter_rows(values_only=True), 1)


def read_workbook(
    reopen: Callable[[], IO[bytes]], sheet: str | None, notes: list[str]
) -> Iterator[Record]:
    """The named sheet, or the longest visible one."""
    from openpyxl.utils.escape import unescape

    book = _open(reopen(), data_only=False)
    if sheet is None:
        visible = [each for each in book.worksheets if each.sheet_state == "visible"]
        sheet = max(visible or book.worksheets, key=lambda each: each.max_row or 0).title
        if len(visible) > 1:
            notes.append(f"Read the longest sheet, {sheet!r}. Choose another with --sheet.")
    elif sheet not in book.sheetnames:
        raise unknown("sheet", sheet, book.sheetnames)

    results = None
    for number, row in _rows(book[sheet]):
        if any(str(cell).startswith("=") or hasattr(cell, "ref") for cell in row):
            # Take a formula's stored result. Without one, it is a text that begins with "=".
            results = results or _rows(_open(reopen(), data_only=True)[sheet])
            stored = next(cells for place, cells in results if place == number)
            row = tuple(a if b is None else b for a, b in zip(row, stored, strict=True))
        yield number, [unescape(cell) if isinstance(cell, str) else cell for cell in row]
