"""Reading what a model takes from a table, whatever else that holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.errors import InputError, listing
from tfwpl.readers.columns import choose_inputs, text_columns, text_source
from tfwpl.readers.features.choosing import ColumnSample, kept_features
from tfwpl.readers.features.values import ValueReader
from tfwpl.readers.in_memory import as_texts, is_frame
from tfwpl.readers.inputs import read_inputs, read_texts
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Table, TableRow
from tfwpl.rows import Rows, SourceColumns

_ROWS_A_BATCH, _CHARACTERS_A_BATCH = 1024, 2**23


class RowStream:
    """A table's rows for a model, a batch at a time. It says which columns it reads."""

    def __init__(self, table: Table, options: ReadingOptions) -> None:
        sample = ColumnSample(table, table.sample())
        self._table, self.text_columns = table, text_columns(sample, options)
        self._values = ValueReader(table, kept_features(sample, options), None, may_retype=False)
        self._needs_text = not options.earlier.features
        note(f"{table.name}: {text_source(self.text_columns)}.")

    def inputs(self, rows: list[TableRow], texts: list[str]) -> Rows:
        places, (features, _) = np.array([n for n, _ in rows], int), self._values.read([rows])
        return Rows.of(texts if self.text_columns else None, None, places, features)

    def __iter__(self) -> Iterator[tuple[list[TableRow], Rows]]:
        """The table's own rows, and the same as a model reads them. It ends with the notes."""
        table, rows, texts, size = self._table, list[TableRow](), list[str](), 0
        for row in table.rows:
            rows.append(row)
            texts += table.texts([row], self.text_columns)
            if self._needs_text and not texts[-1].strip():
                table.count("Warning: found no text in", "", row[0])
            size += len(texts[-1])
            if len(rows) == _ROWS_A_BATCH or size > _CHARACTERS_A_BATCH:
                yield rows, self.inputs(rows, texts)
                rows, texts, size = [], [], 0
        if rows:
            yield rows, self.inputs(rows, texts)
        for message in table.report():
            note(message)

    def again(self, rows: list[TableRow]) -> Iterator[tuple[list[TableRow], Rows]]:
        """Batches of some rows that were read before."""
        for start in range(0, len(rows), _ROWS_A_BATCH):
            some = rows[start : start + _ROWS_A_BATCH]
            yield some, self.inputs(some, self._table.texts(some, self.text_columns))


def has_input(rows: Rows) -> np.ndarray:
    """For each row, whether there is anything for a model to read."""
    if rows.feature_arrays:
        return np.ones(len(rows), bool)
    return np.array([bool(text.strip()) for text in rows.text_view], bool)


def read_rows(source: Any, options: ReadingOptions) -> tuple[Rows, SourceColumns]:
    """The inputs of a DataFrame or a list of texts, and how they were read."""
    if not is_frame(source):
        if names := listing([*options.known_features, *filter(None, [options.time_column])]):
            raise InputError(f"Give a DataFrame that has the columns {names}.")
        return Rows.of(as_texts(source)), SourceColumns()
    with open_table(source, options) as table:
        stored = StoredRows(table)
    columns = choose_inputs(stored, options)
    texts, is_blank = read_texts(stored, columns.text_columns)
    for number in () if columns.features else stored.numbers[is_blank]:
        table.count("Warning: found no text in", "", number)
    found = read_inputs(stored, columns, options, texts, np.ones(len(is_blank), bool))
    for message in table.report():
        note(message)
    return found
