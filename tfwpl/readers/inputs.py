"""A stored table's rows as a model reads them: their texts, features and times."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tfwpl.readers.features.values import ValueReader
from tfwpl.readers.headers import cell_text
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.picks import are_picked, pick_columns
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import ArrowRows, TableRow
from tfwpl.rows import Role, Rows, SourceColumns
from tfwpl.rows.fingerprints import text_keys, value_keys
from tfwpl.rows.texts import as_arrow, text_column

_SAMPLE, _MANY_REPEATS, _TOO_MANY_FOR_COPIES = 20_000, 0.2, 10


def read_texts(stored: StoredRows, columns: list[str]) -> tuple[Any, np.ndarray]:
    """A column of every row's text, or None for a table, and whether each text is blank."""
    is_blank = [np.zeros(0, bool)]

    def checked(rows: Sequence[TableRow]) -> Any:  # Now, so as not to read the mapped file again.
        texts = as_arrow(stored.table.texts(rows, columns))
        is_blank.append(np.array(pc.or_(pc.utf8_is_space(texts), pc.equal(texts, ""))))
        return texts

    if not columns:
        return None, np.ones(len(stored.numbers), bool)
    return text_column(map(checked, stored.chunks())), np.concatenate(is_blank)


def _kept_chunks(stored: StoredRows, kept: np.ndarray) -> Any:
    start = 0
    for rows in stored.chunks():
        own, start = kept[start : start + len(rows)], start + len(rows)
        if own.all():
            yield rows
        elif isinstance(rows, ArrowRows):
            yield ArrowRows(rows.numbers[own], rows.batch.filter(own))
        else:
            yield [row for row, is_kept in zip(rows, own, strict=True) if is_kept]


def _repeat_by_chance(rows: Rows) -> bool:
    """Whether many rows are alike because their columns are coarse, and not as copies."""
    distinct = np.unique(rows.keys, return_index=True)[1]
    if len(rows) - len(distinct) <= _MANY_REPEATS * len(rows):
        return False
    if len(rows) >= _TOO_MANY_FOR_COPIES * len(distinct):
        return True
    sample = rows.take(distinct[:_SAMPLE])  # They are in the order of their hashes.
    columns = [text_keys(sample.text_view), *map(value_keys, sample.feature_arrays.values())]
    counts = (np.unique(keys, return_counts=True)[1] for keys in columns)
    same = [own @ (own - 1) / max(len(sample) * (len(sample) - 1), 1) for own in counts]
    # Were the columns independent, each row would have this many twins.
    return bool(len(distinct) * np.prod(same) >= min(1 - len(distinct) / len(rows), 0.5))


def _with_marks(rows: Rows, stored: StoredRows, options: ReadingOptions, kept: Any) -> Rows:
    def cells(column: str) -> Any:
        return itertools.compress(stored.cells(column), kept)

    if marks := [are_picked(cells(column)) for column in pick_columns(stored.table)]:
        rows = rows.with_column(Role.PICKED, np.any(marks, axis=0))
    if options.segment_column is not None:
        segments = cells(stored.table.column(options.segment_column))
        rows = rows.with_column(Role.SEGMENT, list(map(cell_text, segments)))
    return rows


def read_inputs(
    stored: StoredRows, columns: SourceColumns, options: ReadingOptions, texts: Any, kept: Any
) -> tuple[Rows, SourceColumns]:
    """The `kept` rows, and `columns` with whether rows repeat. `texts` are `read_texts`'s."""
    reader = ValueReader(stored.table, columns.features, columns.time, not options.keeps_features)
    features, times = reader.read(_kept_chunks(stored, kept))
    texts = None if texts is None else pc.filter(texts, kept)
    rows = Rows.of(texts, None, stored.numbers[kept], features).with_column(Role.TIME, times)
    rows = _with_marks(rows, stored, options, kept)
    if not features or options.texts_only:
        return rows, columns
    rows, repeat = rows.identified(), options.earlier.rows_repeat
    if not options.keeps_features and (repeat := _repeat_by_chance(rows)):
        stored.table.notes.append(
            "Many rows are alike, as coarse columns make them. They count as different rows."
        )
    return rows.told_apart() if repeat else rows, replace(columns, rows_repeat=repeat or None)
