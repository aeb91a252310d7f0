"""Reading texts and their labels from a table."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfwpl.data.columns import infer_label_columns, infer_text_columns, named_columns, row_text
from tfwpl.data.corpus import Corpus, corpus_of
from tfwpl.data.headers import cell_text
from tfwpl.data.labels import flags_as_positions, label_key, truth
from tfwpl.data.table_files import open_table
from tfwpl.data.tables import Layout, Row, Table
from tfwpl.errors import InputError, listing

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
) -> list[list[str] | None]:
    """Each row's labels; None where single-label data has a blank."""
    cells = [_as_list(cells.get(column)) for _, cells in rows]
    cells = flags_as_positions(cells) or cells
    multi_label = bool(separator) or any(isinstance(cell, list) for cell in cells)
    if not multi_label and separator is None:
        _refuse_unstated_lists(table, column, cells)

    def labels_in(cell: Any) -> list[str] | None:
        if not isinstance(cell, list):
            cell = cell_text(cell).split(separator) if separator else [cell]
        labels = [text for text in map(cell_text, cell) if text.strip()]
        return labels if labels or multi_label else None

    return list(map(labels_in, cells))


def _flagged_labels(
    table: Table, rows: list[Row], columns: Sequence[str]
) -> list[list[str] | None]:
    def is_set(number: int, column: str, cell: str) -> bool:
        value = truth(cell) if cell.strip() else False
        if value is None:
            raise InputError(
                f"Row {number:,} of {table.name} has {cell[:60]!r} in {column!r}. Where there are "
                "several label columns, each holds 0/1, true/false or yes/no."
            )
        return value

    return [
        [column for column in columns if is_set(number, column, cell_text(cells.get(column)))]
        for number, cells in rows
    ]


def _choose_columns(table: Table, rows: list[Row], layout: Layout) -> tuple[list[str], list[str]]:
    sample = rows[:: len(rows) // _INFERENCE_ROWS + 1]
    texts = named_columns(table, layout.text_columns)
    labels = named_columns(table, layout.label_columns)
    if layout.like and table.columns == layout.like["all_columns"]:
        texts, labels = texts or layout.like["text_columns"], labels or layout.like["label_columns"]
    texts = texts or infer_text_columns(table, sample, labels)
    labels = labels or infer_label_columns(table, sample, texts)
    if both := [column for column in texts if column in labels]:
        raise InputError(f"The column {both[0]!r} cannot be both text and label.")
    table.notes.append(f"{table.name}: text from {listing(texts)}; labels from {listing(labels)}.")
    return texts, labels


def read_labelled_table(path: Path, layout: Layout) -> Corpus:
    with open_table(path, layout) as table:
        rows = list(table.rows)
    if not rows:
        raise InputError(f"{table.name} has no rows.")
    table.columns = list(
        dict.fromkeys([*table.columns, *(key for _, cells in rows for key in cells)])
    )
    text_columns, label_columns = _choose_columns(table, rows, layout)
    if len(label_columns) > 1:
        label_sets = _flagged_labels(table, rows, label_columns)
    else:
        label_sets = _listed_labels(table, rows, label_columns[0], layout.label_separator)

    texts, kept = [], []
    for row, labels in zip(rows, label_sets, strict=True):
        text = row_text(table, row, text_columns)
        if not text.strip():
            table.skip("no text", row[0])
        elif labels is None:
            table.skip("no label", row[0])
        else:
            texts.append(text)
            kept.append(labels)
    columns = {
        "all_columns": table.columns,
        "text_columns": text_columns,
        "label_columns": label_columns,
        "label_separator": layout.label_separator,
    }
    name = Path(path.name.removesuffix(".gz")).stem
    declared = label_columns if len(label_columns) > 1 else []
    return corpus_of(name, texts, kept, declared, notes=table.report(), columns=columns)
