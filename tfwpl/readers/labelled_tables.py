"""Reading texts and their labels from a table."""

import ast
import contextlib
import gc
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfwpl.errors import InputError, listing
from tfwpl.readers.columns import (
    extra_columns,
    label_columns,
    require_trained_columns,
    row_texts,
    text_columns,
)
from tfwpl.readers.extras import read_groups, read_weights
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels import flags_as_positions, label_key, truth
from tfwpl.readers.layout import Layout
from tfwpl.readers.rows import LabelledRows
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Row, Table

Labels = tuple[str, ...] | None  # None where single-label data has a blank.
_INFERENCE_ROWS = 5_000
_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d*)?"""
_LIST = re.compile(rf"\[\s*(?:(?>{_ITEM})[,\s]*+)*\]")


def _as_list(cell: Any) -> Any:
    """pandas writes a list into a CSV as "['a', 'b']" or "[0, 7]", and an array with no commas."""
    if not isinstance(cell, str) or not _LIST.fullmatch(cell):
        return cell
    try:
        return [ast.literal_eval(item) for item in re.findall(_ITEM, cell)]
    except (ValueError, SyntaxError):
        return cell


def _refuse_unstated_lists(table: Table, column: str, cells: list[Any]) -> None:
    labels = sorted({label_key(cell_text(cell)) for cell in cells} - {""})
    for separator in "|;,":
        parts = Counter(
            part for label in labels for part in set(map(label_key, label.split(separator)))
        )
        for label in labels:
            if separator in label and any(
                parts[label_key(part)] > 1 for part in label.split(separator)
            ):
                raise InputError(
                    f"The column {column!r} of {table.name} has cells such as {label[:60]!r}, "
                    f"which look like lists. Give --label-separator '{separator}' to split them, "
                    "or --label-separator '' to keep them whole."
                )


def _listed_labels(
    table: Table, rows: list[Row], column: str, separator: str | None
) -> list[Labels]:
    cells = table.cells(rows, column)
    # Labels repeat, so each distinct cell is read once.
    keys = cells if set(map(type, cells)) == {str} else list(map(repr, cells))
    distinct = dict(zip(keys, cells, strict=True))
    values = list(map(_as_list, distinct.values()))
    values = flags_as_positions(values) or values
    multi_label = bool(separator) or any(isinstance(value, list) for value in values)
    if not multi_label and separator is None:
        _refuse_unstated_lists(table, column, values)

    def labels_in(cell: Any) -> Labels:
        if not isinstance(cell, list):
            cell = cell_text(cell).split(separator) if separator else [cell]
        labels = tuple(text for text in map(cell_text, cell) if text.strip())
        return labels if labels or multi_label else None

    return list(map(dict(zip(distinct, map(labels_in, values), strict=True)).get, keys))


def _flagged_labels(table: Table, rows: list[Row], columns: Sequence[str]) -> list[Labels]:
    def flags(column: str) -> Iterator[bool | None]:
        cells = list(map(cell_text, table.cells(rows, column)))
        values = {cell: truth(cell) if cell.strip() else False for cell in dict.fromkeys(cells)}
        for cell in (cell for cell, value in values.items() if value is None):
            raise InputError(
                f"Row {rows[cells.index(cell)][0]:,} of {table.name} has {cell[:60]!r} in "
                f"{column!r}. Where there are several label columns, each holds 0/1, true/false or "
                "yes/no."
            )
        return map(values.get, cells)

    return [
        tuple(itertools.compress(columns, row)) for row in zip(*map(flags, columns), strict=True)
    ]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, but so many new lists make Python search all of TensorFlow for some."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def read_labelled_table(source: Any, layout: Layout) -> LabelledRows:
    with open_table(source, layout) as table:
        rows = list(table.rows)
    if not rows:
        raise InputError(f"{table.name} has no rows.")
    if isinstance(rows[0][1], dict):  # A key may first appear late.
        keys = itertools.chain.from_iterable(cells for _, cells in rows)
        table.columns = list(dict.fromkeys(itertools.chain(table.columns, keys)))
    require_trained_columns(table, layout)
    sample = rows[:: len(rows) // _INFERENCE_ROWS + 1]
    text_names = text_columns(table, sample, layout)
    label_names = label_columns(table, sample, layout, text_names)
    table.notes.append(
        f"{table.name}: text from {listing(text_names)}; labels from {listing(label_names)}."
    )
    if len(label_names) > 1:
        label_sets = _flagged_labels(table, rows, label_names)
    else:
        label_sets = _listed_labels(table, rows, label_names[0], layout.label_separator)

    texts, places = row_texts(table, rows, text_names), [number for number, _ in rows]
    parts: list[Any] = [texts, label_sets, places, rows]
    if None in label_sets or not all(texts) or any(map(str.isspace, texts)):
        pairs = zip(texts, label_sets, strict=True)
        kept = [bool(text.strip()) and own is not None for text, own in pairs]
        for row in itertools.filterfalse(kept.__getitem__, range(len(rows))):
            table.skip("no label" if texts[row].strip() else "no text", places[row])
        parts = [list(itertools.compress(each, kept)) for each in parts]
    columns = {
        "all_columns": table.columns,
        "text_columns": text_names,
        "label_columns": label_names,
        "label_separator": layout.label_separator,
    }
    weights = groups = None
    extras = extra_columns(table, layout)
    columns.update({f"{kind}_column": column for kind, column in extras.items()})
    if "weight" in extras:
        weights = read_weights(
            table.cells(parts[3], extras["weight"]),
            lambda n: f"The weight in row {parts[2][n]:,} of {table.name}",
        )
    if "group" in extras:
        groups = read_groups(table.cells(parts[3], extras["group"]))
    name = Path(source.name.removesuffix(".gz")).stem if isinstance(source, Path) else "texts"
    declared = label_names if label_names[1:] else []
    records = {place: table.record(cells) for place, cells in rows} if layout.keep_rows else None
    return LabelledRows(
        name, *parts[:3], declared, table.report(), columns, weights, groups, records
    )
