"""Reading the rows of an xlsx sheet."""

import itertools
import operator
import re
import warnings
from collections.abc import Iterator
from typing import IO, Any

from tfwpl.errors import InputError, unknown
from tfwpl.readers.containers.unpacking import Growth
from tfwpl.readers.tables import TableRow

_LAST_ROW = 2**20
_LONGEST_GAP = 100  # In one column, a few blank rows are empty texts.


def _open(stream: IO[bytes], data_only: bool) -> Any:
    """Only the steps of `load_workbook` that cells need: it fails on many charts."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.styles.stylesheet import apply_stylesheet

    reader = ExcelReader(stream, read_only=True, data_only=data_only)
    reader.read_chartsheet = lambda sheet, relation: None
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        apply_stylesheet(reader.archive, reader.wb)  # Styles tell dates from numbers.
        reader.read_worksheets()
    return reader


def _rows(sheet: Any, growth: Growth) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """openpyxl makes up every row and cell that the file leaves out, however many."""
    sheet.reset_dimensions()  # Some writers record a wrong size.
    every, previous = enumerate(sheet.iter_rows(), 1), 0
    for number, row in filter(operator.itemgetter(1), itertools.islice(every, _LAST_ROW)):
        if number - previous <= _LONGEST_GAP:
            yield from ((blank, ()) for blank in range(previous + 1, number))
        growth.add_unpacked(len(row))
        yield (previous := number), row
    if next(every, None):
        raise InputError(f"{growth.name} has a row beyond {_LAST_ROW:,}, which is a sheet's last.")


def _longest(sheets: list[Any], growth: Growth) -> Any:
    """The sheet with the most filled rows. All are read side by side, until one is left."""

    def filled(sheet: Any) -> Iterator[int]:
        return (n for n, row in _rows(sheet, growth) if any(cell.value is not None for cell in row))

    going = [(sheet, filled(sheet)) for sheet in sheets]
    while going[1:] and (further := [each for each in going if next(each[1], None)]):
        going = further
    return going[0][0]


def _merged_down(reader: Any, sheet: str) -> dict[int, dict[int, int]]:
    """For the first row of each merged range, its column from 0 and its last row."""
    from openpyxl.utils import range_boundaries

    found: dict[int, dict[int, int]] = {}
    path = next(link.target for own, link in reader.parser.find_sheets() if own.name == sheet)
    with reader.archive.open(path) as source:  # A streamed sheet does not tell, as they come last.
        text = b""
        while more := source.read(2**20):
            text = text[-100:] + more
            for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', text):
                column, first, _, last = range_boundaries(cells.decode())
                found.setdefault(first, {})[column - 1] = last
    return found


def _value(cell: Any, stored: Any) -> Any:
    """`stored` is the same cell, with any formula replaced by its stored result."""
    from openpyxl.utils.escape import unescape

    if stored.data_type == "e":  # #N/A and the like.
        return None
    if stored.value is None and stored.data_type == "n" and cell.data_type == "f":
        return str(cell.value)  # Never calculated, so it is a text that begins with "=".
    return unescape(stored.value) if isinstance(stored.value, str) else stored.value


def read_workbook(
    stream: IO[bytes], sheet: str | None, notes: list[str], growth: Growth
) -> Iterator[TableRow]:
    """The named sheet, or the longest visible one. A cell merged downwards is in each row."""
    book = (reader := _open(stream, data_only=False)).wb
    names = [each.title for each in book.worksheets]
    if not names:
        raise InputError("The workbook has only charts, and no sheet of cells.")
    if sheet is None:
        visible = [each for each in book.worksheets if each.sheet_state == "visible"]
        sheet = _longest(visible or book.worksheets, growth).title
        if len(visible) > 1:
            notes.append(f"Read the sheet {sheet!r}. Choose another with --sheet.")
    elif sheet not in names:
        raise unknown("sheet of cells", sheet, names)

    results, merges, carried = None, _merged_down(reader, sheet), dict[int, tuple[int, Any]]()
    for number, row in _rows(book[sheet], growth):
        stored = row
        if any(cell.data_type == "f" for cell in row):
            results = results or _rows(_open(stream, data_only=True).wb[sheet], growth)
            stored = next(cells for place, cells in results if place == number)
        values = list(map(_value, row, stored))
        carried = {column: own for column, own in carried.items() if own[0] >= number}
        if any(value is not None for value in values):
            values += [None] * (max([*carried, *merges.get(number, ()), 0]) + 1 - len(values))
            for column, (_, value) in carried.items():
                values[column] = value
            carried |= {c: (last, values[c]) for c, last in merges.get(number, {}).items()}
        # A string is stored once, however many cells show it.
        growth.add_unpacked(len(values) + sum(len(v) for v in values if isinstance(v, str)))
        yield number, values
