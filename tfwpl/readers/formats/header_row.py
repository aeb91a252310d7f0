"""From the raw cells of a CSV or a sheet to a table with named columns."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from tfwpl.errors import InputError
from tfwpl.readers.headers import cell_text, locate_header
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import Table, TableRow, unique_names

_SAMPLE_CELLS = 50_000


def _used_width(cells: Sequence[Any]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cell_text(cells[n - 1]).strip()), 0)


def _lone_column(table: Table, records: Iterator[TableRow], joiner: str) -> Iterator[TableRow]:
    blanks: list[int] = []
    for number, cells in records:
        if not cells:  # An empty text, unless the file ends here.
            blanks.append(number)
            continue
        yield from ((blank, [""]) for blank in blanks)
        blanks.clear()
        yield number, [joiner.join(map(cell_text, cells[: _used_width(cells)]))]
    for number in blanks:
        table.skip("blank", number)


def _rows_of_cells(
    table: Table, records: Iterator[TableRow], names: list[str], joiner: str
) -> Iterator[TableRow]:
    width, header = len(table.columns), names[: len(table.columns)]
    for row in records:
        number, cells = row
        if len(cells) == width and cells != header and str(cells[-1] or cells[0] or "").strip():
            yield row
        elif (used := _used_width(cells)) > max(width, len(names)):
            advice = f" Put quotes around a text that holds {joiner!r}." if joiner else ""
            raise InputError(
                f"Row {number:,} of {table.name} has {used} cells, but the table has {width} "
                f"columns.{advice}"
            )
        elif not used or cells[:width] == header:
            table.skip("a repeated header" if used else "blank", number)
        else:
            if used > width:  # The header has room for it, but the column began too late to list.
                table.count(f"Ignored unnamed column {used} in", "", number)
            yield number, [*cells, *[""] * width][:width]


def name_columns(table: Table, options: ReadingOptions, joiner: str = "") -> None:
    """Name the columns of `table.rows`. `joiner` is the file's delimiter; a sheet has none."""
    sample = table.sample()
    enough = max(_SAMPLE_CELLS // max([1, *(len(cells) for _, cells in sample)]), 45)
    texts = [list(map(cell_text, cells)) for _, cells in sample[:enough]]
    if not any(map(_used_width, texts)):
        raise InputError(f"{table.name} is empty.")
    start, table.has_header = locate_header(texts, options.header_names, options.header)
    for number, cells in sample[:start]:
        table.skip("above the table" if _used_width(cells) else "blank", number)

    names = texts[start] if table.has_header else []
    below = [cells for cells in texts[start + 1 :] if _used_width(cells)]
    has_row_names = joiner == " " or all(cells[0].isdecimal() for cells in below)
    if names and has_row_names and set(map(len, below)) == {len(names) + 1}:
        names = texts[start] = ["", *names]  # R's write.table does not name its row numbers.
    widest = max(map(_used_width, texts[start:]))
    width = min(widest, len(texts[start])) if joiner else widest
    padded = [*names, *[""] * width]
    table.columns = unique_names(padded[n].strip() or str(n + 1) for n in range(width))
    if not table.has_header:
        table.notes.append(f"{table.name} has no header, so its columns are numbered from 1.")
    body = itertools.islice(table.rows, start + table.has_header, None)
    if width > 1:
        table.rows = _rows_of_cells(table, body, names, joiner)
    else:
        table.rows = _lone_column(table, body, joiner or " ")
