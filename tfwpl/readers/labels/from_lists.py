"""Labels that are given in Python, beside their texts."""

from typing import Any

import numpy as np

from tfwpl.arrays import to_numpy
from tfwpl.errors import InputError
from tfwpl.readers.annotations import NO_LABEL, Labels
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels.flags import matrix_labels
from tfwpl.readers.labels.minus_one import resolve_names
from tfwpl.readers.labels.one_column import check_not_amounts
from tfwpl.readers.options import ReadingOptions

_MANY = list | tuple | set | frozenset
_WHERE = "The list of labels"


def _plain_rows(labels: Any) -> list[Any]:
    if len(shape := getattr(labels, "shape", ())) > 1:
        rows = to_numpy(labels).tolist()
        return [label for (label,) in rows] if shape[1:] == (1,) else rows
    rows = np.asarray(labels).tolist() if hasattr(labels, "shape") else list(labels)
    return [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]


def _named(rows: list[Any], options: ReadingOptions, column: str) -> list[Labels]:
    # Where "none" is written as an empty list, a gap is something else.
    sizes = {len(row) for row in rows if isinstance(row, _MANY)}
    gap: Labels = () if sizes and 0 not in sizes else NO_LABEL
    found = [
        tuple(filter(str.strip, map(cell_text, row)))
        if isinstance(row, _MANY)
        else ((text,) if (text := cell_text(row)).strip() else gap)
        for row in rows
    ]
    names = {name for own in set(found) if isinstance(own, tuple) for name in own}
    check_not_amounts(names, _WHERE, options)
    return resolve_names(found, options, _WHERE, column)[0]


def list_labels(labels: Any, count: int, options: ReadingOptions) -> tuple[list[Labels], list[str]]:
    """From one label a text, a collection for each, or a 0/1 matrix; and a matrix's names."""
    if len(rows := _plain_rows(labels)) != count:
        raise InputError(f"There are {count:,} texts and {len(rows):,} labels.")
    if flagged := matrix_labels(rows, list(getattr(labels, "columns", ())), options, _WHERE):
        return flagged[0], flagged[2]
    return _named(rows, options, str(getattr(labels, "name", ""))), []
