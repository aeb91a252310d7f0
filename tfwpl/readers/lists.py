"""Reading texts and labels that are already in Python."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfwpl.arrays import to_numpy
from tfwpl.errors import InputError
from tfwpl.readers.flags import as_signs, matrix_labels
from tfwpl.readers.headers import cell_text
from tfwpl.readers.in_memory import as_texts
from tfwpl.readers.label_columns import check_not_amounts
from tfwpl.readers.labels import NO_LABEL, Labels, Unlabelled
from tfwpl.readers.minus_one import resolve_names
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.rows import LabelledRows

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


def read_lists(texts: Iterable[Any], labels: Any, options: ReadingOptions) -> LabelledRows:
    """Labels are one a text, a collection for each text, or a 0/1 matrix."""
    texts, rows = as_texts(texts), _plain_rows(labels)
    if len(texts) != len(rows):
        raise InputError(f"There are {len(texts):,} texts and {len(rows):,} labels.")
    is_filled = [isinstance(row, _MANY) or bool(cell_text(row).strip()) for row in rows]
    signs = as_signs([row for row, filled in zip(rows, is_filled, strict=True) if filled])
    if signs is None:
        declared, found = [], _named(rows, options, str(getattr(labels, "name", "")))
    else:
        declared = list(map(str, getattr(labels, "columns", range(signs.shape[1]))))
        flagged = iter(matrix_labels(signs, declared, options, _WHERE)[0])
        found = [next(flagged) if filled else NO_LABEL for filled in is_filled]
    kept = {row + 1: own for row, own in enumerate(found) if isinstance(own, tuple)}
    skipped = Counter(own.reason for own in found if isinstance(own, Unlabelled))
    notes = [f"Skipped {count:,} text(s) with {reason}." for reason, count in skipped.items()]
    return LabelledRows(
        "texts", [texts[n - 1] for n in kept], list(kept.values()), list(kept), declared, notes
    )
