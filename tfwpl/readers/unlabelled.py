"""Reading the texts of a table, whatever else it holds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from tfwpl.console import note
from tfwpl.errors import InputError, listing
from tfwpl.readers.columns import text_columns
from tfwpl.readers.in_memory import as_texts, is_frame
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Table, TableRow
from tfwpl.readers.weights_and_features import read_features
from tfwpl.rows import Rows, SourceColumns
from tfwpl.rows.texts import text_column

_ROWS_A_BATCH, _CHARACTERS_A_BATCH = 1024, 2**23


def announced_text_columns(table: Table, options: ReadingOptions) -> list[str]:
    columns = text_columns(table, table.sample(), options)
    note(f"{table.name}: text from {listing(columns)}.")
    return columns


def text_batches(table: Table, columns: list[str]) -> Iterator[tuple[list[TableRow], list[str]]]:
    """Every row, with its text. At the end, it says what the reader guessed or skipped."""
    rows: list[TableRow] = []
    texts: list[str] = []
    size = 0
    for row in table.rows:
        rows.append(row)
        texts += table.texts([row], columns)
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


def row_batches(
    table: Table, columns: list[str], options: ReadingOptions
) -> Iterator[tuple[list[TableRow], Rows]]:
    """The table's own rows, and the same as a model reads them."""
    for rows, texts in text_batches(table, columns):
        places = [number for number, _ in rows]
        features = read_features(table, options, places, partial(table.cells, rows))
        yield rows, Rows.of(texts, None, places, features)


def read_rows(source: Any, options: ReadingOptions) -> tuple[Rows, SourceColumns]:
    """The inputs of a DataFrame or a list of texts, and how they were read."""
    if not is_frame(source):
        if names := listing(options.feature_columns):
            raise InputError(f"Give a DataFrame with the texts and {names}.")
        return Rows.of(as_texts(source)), SourceColumns()
    with open_table(source, options) as table:
        columns = announced_text_columns(table, options)
        batches = list(text_batches(table, columns))
    every = [row for rows, _ in batches for row in rows]
    features = read_features(table, options, [n for n, _ in every], partial(table.cells, every))
    rows = Rows.of(text_column(texts for _, texts in batches), features=features)
    return rows, SourceColumns(table.columns, columns, list(options.feature_columns))
