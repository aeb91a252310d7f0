"""Labels that are written as one 0/1 flag each: in columns, a matrix, lists or objects."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.readers.annotations import NO_LABEL, Labels, Unlabelled
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels.minus_one import (
    BLANK,
    CLASS,
    MARKED,
    NEGATIVE,
    UNLABELLED,
    ambiguous,
    settled_meaning,
    sign,
)
from tfwpl.readers.labels.spelling import GAPS
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import Table, TableRow

_GAP = 3  # The sign of a flag that is not known.
_HAS_GAP = Unlabelled("a gap among its flags")
_SIGNS = {0: 0, 1: 1, -1: -1, None: BLANK}


def _as_signs(rows: Sequence[Any]) -> np.ndarray | None:
    """Lists of one length that hold only 0, 1, -1 and gaps, as a matrix. None for other rows."""
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if len(widths) != 1 or min(widths) < 2:
        return None
    signs = np.empty((len(rows), len(rows[0])), np.int8)
    for place, row in enumerate(rows):
        try:
            signs[place] = list(map(_SIGNS.__getitem__, row))
        except (KeyError, TypeError):
            if any(isinstance(cell, str | list | dict) for cell in row):
                return None
            if None in (own := list(map(sign, row))):
                return None
            signs[place] = np.array(own)
    return None if (signs == BLANK).all() else signs


def _labels(
    chunks: Iterable[np.ndarray], names: Sequence[str], options: ReadingOptions, where: str
) -> tuple[list[Labels], str | None]:
    """The labels of each row of signs, and what -1 means if it occurs.

    A row that is unknown for one label is left out for all: training has no place for half a row.
    """

    @functools.lru_cache(4096)
    def labels_in(row: bytes) -> Labels:
        chosen = np.flatnonzero(np.frombuffer(row, np.int8) == 1).tolist()
        return _HAS_GAP if _GAP in row else tuple(names[n] for n in chosen)

    found, marked = list[Labels](), list[bool]()
    has = {value: np.zeros(len(names), bool) for value in (-1, 0, 1)}
    for signs in chunks:
        found += map(labels_in, map(np.ndarray.tobytes, signs))
        marked += (signs == -1).any(axis=1).tolist()
        answered = signs[(signs != -1).any(axis=1)]
        for value, columns in has.items():
            columns |= (answered == value).any(axis=0)
    if not any(marked):
        return found, None
    settled = settled_meaning(options)
    is_plus_or_minus = not has[0].any() and (has[1].any() or settled == NEGATIVE)
    if settled == CLASS or (is_plus_or_minus and settled != UNLABELLED):
        return found, settled or NEGATIVE
    if settled != UNLABELLED and (odd := np.flatnonzero(has[-1] & has[1] & ~has[0])).size:
        raise ambiguous(where, f"and no 0 for {names[odd[0]]!r}, but 0 for other labels")
    return [MARKED if gone else own for gone, own in zip(marked, found, strict=True)], UNLABELLED


def matrix_labels(
    rows: Sequence[Any], names: Sequence[str], options: ReadingOptions, where: str
) -> tuple[list[Labels], str | None, list[str]] | None:
    """If the rows are lists of flags or blank: their labels, what -1 means, and all the names.

    Without `names`, a flag is named after its place. Beside 0, a gap is unknown.
    """
    is_filled = [isinstance(row, list | tuple) or bool(cell_text(row).strip()) for row in rows]
    if (signs := _as_signs(list(itertools.compress(rows, is_filled)))) is None:
        return None
    signs[(signs == BLANK) & (signs == 0).any()] = _GAP
    names = list(map(str, names or range(signs.shape[1])))
    labels, meaning = _labels([signs], names, options, where)
    found = iter(labels)
    return [next(found) if filled else NO_LABEL for filled in is_filled], meaning, names


def object_labels(
    objects: Sequence[Mapping[str, int]], options: ReadingOptions, where: str
) -> tuple[list[Labels], str | None]:
    """The labels of objects that map names to signs. An object need not list those it lacks."""
    if not any(-1 in own.values() for own in objects):
        return [tuple(name for name in own if own[name] == 1) for own in objects], None
    names = list(dict.fromkeys(itertools.chain(*objects)))
    signs = np.array([[own.get(name, BLANK) for name in names] for own in objects], np.int8)
    return _labels([signs], names, options, where)


def not_a_flag(table: Table, number: int, column: str, cell: Any) -> InputError:
    return InputError(
        f"Row {number:,} of {table.name} has {cell_text(cell)[:60]!r} in {column!r}. Where there "
        "are several label columns, each holds 0/1, true/false or yes/no."
    )


def column_labels(
    stored: StoredRows, columns: list[str], options: ReadingOptions
) -> tuple[list[Labels], str | None]:
    """Each row's labels, and what -1 means, where each label has a column of flags."""

    def signs_of(rows: Sequence[TableRow]) -> np.ndarray:
        cells, indices = stored.table.distinct(rows, columns)
        signs = [_GAP if cell_text(cell).strip() in GAPS else sign(cell) for cell in cells]
        if None in signs:
            row, column = np.argwhere(np.array([own is None for own in signs])[indices])[0]
            cell = cells[indices[row, column]]
            raise not_a_flag(stored.table, rows[row][0], columns[column], cell)
        return np.array(signs, np.int8)[indices]

    return _labels(map(signs_of, stored.chunks()), columns, options, stored.table.name)
