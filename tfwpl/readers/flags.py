"""Labels that are written as one 0/1 flag each: in columns, a matrix, lists or objects."""

import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels import GAPS, Labels, Unlabelled
from tfwpl.readers.minus_one import BLANK, MARKED, resolve_flags, sign
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.spools import RowSpool
from tfwpl.readers.tables import Row, Table

_GAP = Unlabelled("a gap among its flags")
_SIGNS = {0: 0, 1: 1, -1: -1, None: BLANK}


def as_signs(rows: Sequence[Any]) -> np.ndarray | None:
    """Lists of one length that hold only 0, 1, -1 and gaps, as a matrix. None for other rows."""
    if not rows or not all(
        isinstance(row, list | tuple) and len(row) == len(rows[0]) > 1 for row in rows
    ):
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


def matrix_labels(
    signs: np.ndarray, names: Sequence[str], options: ReadingOptions, where: str
) -> tuple[list[Labels], str | None]:
    """Each row's labels, and what -1 means if it occurs. Beside 0, a gap is unknown."""
    unknown, meaning = resolve_flags([signs], names, options, where)
    rows = zip(unknown, (signs == BLANK).any(axis=1) & (signs == 0).any(), signs == 1, strict=True)
    return [
        MARKED if is_unknown else _GAP if has_gap else tuple(names[n] for n in own.nonzero()[0])
        for is_unknown, has_gap, own in rows
    ], meaning


def object_labels(
    objects: Sequence[Mapping[str, int]], options: ReadingOptions, where: str
) -> tuple[list[Labels], str | None]:
    """The same for objects of names and signs, which need not list the labels that they lack."""
    label_sets: list[Labels] = [tuple(name for name in own if own[name] == 1) for own in objects]
    if not any(-1 in own.values() for own in objects):
        return label_sets, None
    names = list(dict.fromkeys(itertools.chain(*objects)))
    signs = np.array([[own.get(name, BLANK) for name in names] for own in objects], np.int8)
    unknown, meaning = resolve_flags([signs], names, options, where)
    return [MARKED if gone else own for gone, own in zip(unknown, label_sets, strict=True)], meaning


def not_a_flag(table: Table, number: int, column: str, cell: Any) -> InputError:
    return InputError(
        f"Row {number:,} of {table.name} has {cell_text(cell)[:60]!r} in {column!r}. Where there "
        "are several label columns, each holds 0/1, true/false or yes/no."
    )


def column_labels(
    table: Table, spool: RowSpool, columns: Sequence[str], options: ReadingOptions
) -> tuple[list[Labels], str | None]:
    """With no Python call for a cell that is like an earlier one: there may be thousands a row."""
    place_of = {column: place for place, column in enumerate(table.columns)}
    pick = operator.itemgetter(*map(place_of.get, columns))
    signs, is_set = dict[Any, int](), dict[Any, bool]()

    def cells_of(rows: list[Row]) -> Iterator[tuple[int, tuple[Any, ...]]]:
        for number, cells in rows:
            yield number, tuple(map(cells.get, columns)) if isinstance(cells, dict) else pick(cells)

    found: list[Labels] = []
    gaps: set[str] = set()
    for number, own in itertools.chain.from_iterable(map(cells_of, spool.chunks())):
        try:
            labels = tuple(itertools.compress(columns, map(is_set.__getitem__, own)))
        except (KeyError, TypeError):
            for column, cell in zip(columns, own, strict=True):
                if is_gap := cell_text(cell).strip() in GAPS:
                    gaps.add(cell)
                if (value := BLANK if is_gap else sign(cell)) is None:
                    raise not_a_flag(table, number, column, cell) from None
                signs[cell], is_set[cell] = value, value == 1
            labels = tuple(itertools.compress(columns, map(is_set.__getitem__, own)))
        found.append(_GAP if gaps and not gaps.isdisjoint(own) else labels)
    if -1 not in signs.values():
        return found, None
    chunks = (  # A NaN is not equal to its own key, and is a blank.
        np.array([[signs.get(cell, BLANK) for cell in own] for _, own in cells_of(rows)], np.int8)
        for rows in spool.chunks()
    )
    unknown, meaning = resolve_flags(chunks, columns, options, table.name)
    return [MARKED if gone else own for gone, own in zip(unknown, found, strict=True)], meaning
