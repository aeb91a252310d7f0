"""From the raw cells of a CSV or a sheet to a table with named columns."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from tfwpl.data.delimited import Record
from tfwpl.data.headers import cell_text, locate_header
from tfwpl.data.tables import SAMPLE_ROWS, Layout, Row, Table, unique_names
from tfwpl.errors import InputError


def _used_width(cells: Sequence[Any]) -> int:
    return max((n for n, cell in enumerate(cells, 1) if cell_text(cell).strip()), default=0)


def fill_from_grid(
    table: Table, records: Iterator[Record], layout: Layout, joiner: str | None
) -> None:
    """`joiner` is the file's delimiter; a sheet has none, so its cells cannot have slipped."""
    sample = list(itertools.islice(records, SAMPLE_ROWS))
    texts = [list(map(cell_text, cells)) for _, cells in sample]
    if not any(map(_used_width, texts)):
        raise InputError(f"{table.name} is empty.")
    start, has_header = locate_header(
        texts, [*layout.text_columns, *layout.label_columns], layout.header
    )
    for number, cells in sample[:start]:
        table.skip("above the table" if _used_width(cells) else "blank", number)

    names = texts[start] if has_header else []
    widest = max(map(_used_width, texts[start:]))
    width = min(widest, len(texts[start])) if joiner else widest
    table.columns = unique_names(
        (names[n].strip() if n < len(names) else "") or str(n + 1) for n in range(width)
    )
    table.has_header = has_header
    if not has_header:
        table.notes.append(f"{table.name} has no header, so its columns are numbered from 1.")

    def rows() -> Iterator[Row]:
        blanks: list[int] = []
        for number, cells in itertools.chain(sample[start + has_header :], records):
            if width == 1 and not cells:  # An empty text, unless the file ends here.
                blanks.append(number)
                continue
            yield from ((blank, {table.columns[0]: ""}) for blank in blanks)
            blanks.clear()
            used = _used_width(cells)
            if width == 1 and joiner:
                cells = [joiner.join(cells[:used])]
            elif used > max(width, len(names)):
                advice = f" Put quotes around a text that holds {joiner!r}." if joiner else ""
                raise InputError(
                    f"Row {number:,} of {table.name} has {used} cells, but the table has {width} "
                    f"columns.{advice}"
                )
            elif used > width:  # The header has room for it, but the column began too late to list.
                table.notes[:] = dict.fromkeys(
                    [*table.notes, f"Ignored cells in unnamed column {used}."]
                )
            if not used and width > 1:
                table.skip("blank", number)
            elif width > 1 and cells[:width] == names[:width]:
                table.skip("a repeated header", number)
            else:
                yield (
                    number,
                    dict(itertools.zip_longest(table.columns, cells[:width], fillvalue="")),
                )
        for number in blanks:
            table.skip("blank", number)

    table.rows = rows()
