"""Reading the texts of a table, whatever else it holds."""

from collections.abc import Iterator
from typing import Any

from tfwpl.console import note
from tfwpl.errors import listing
from tfwpl.readers.columns import row_texts, text_columns
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Row, Table

_ROWS_A_BATCH, _CHARACTERS_A_BATCH = 1024, 2**23


def announced_text_columns(table: Table, options: ReadingOptions) -> list[str]:
    columns = text_columns(table, table.sample(), options)
    note(f"{table.name}: text from {listing(columns)}.")
    return columns


def text_batches(table: Table, columns: list[str]) -> Iterator[tuple[list[Row], list[str]]]:
    """Every row, with its text. At the end, it says what the reader guessed or skipped."""
    rows: list[Row] = []
    texts: list[str] = []
    size = 0
    for row in table.rows:
        rows.append(row)
        texts += row_texts(table, [row], columns)
        if not texts[-1].strip():
            table.count("Warning: found no text in", "", row[0])
        size += len(texts[-1])
        if len(rows) == _ROWS_A_BATCH or size > _CHARACTERS_A_BATCH:
            yield rows, texts
            rows, texts, size = [], [], 0
    if rows:
        yield rows, texts
    for message in table.report():
        note(message)


def read_texts(source: Any, options: ReadingOptions) -> tuple[list[str], dict[str, Any]]:
    """A text for each row, and how the table was read, for `ReadingOptions.like`."""
    with open_table(source, options) as table:
        columns = announced_text_columns(table, options)
        texts = [text for _, some in text_batches(table, columns) for text in some]
    return texts, {"all_columns": table.columns, "text_columns": columns}
