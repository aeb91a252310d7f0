"""Each row's labels, from one column of names or from several of 0/1."""

import itertools
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfwpl.errors import InputError
from tfwpl.readers.headers import cell_text
from tfwpl.readers.label_cells import read_cell, seems_joined, split_cell
from tfwpl.readers.labels import flags_as_positions, tidy, truth
from tfwpl.readers.tables import Row, Table

Labels = tuple[str, ...] | None  # None where single-label data has a blank.
_GAPS = frozenset({"NA", "NaN", "nan", "<NA>", "NULL"})


def _check_single(table: Table, column: str, labels: set[str], separator: str | None) -> None:
    where = f"The column {column!r} of {table.name}"
    if separator is None and (found := seems_joined(labels)):
        label, joiner, is_sure = found
        message = (
            f"{where} has cells such as {label[:60]!r}, which look like lists. Give "
            f"--label-separator {joiner!r} to split them, or --label-separator '' to keep them "
            "whole."
        )
        if is_sure:
            raise InputError(message)
        table.notes.append(f"Warning: each cell is taken for one label. {message}")
    if set(map(tidy, labels)) >= {"-1", "0", "1"}:
        table.notes.append(
            f"Warning: {where} has -1, which is taken for a class. If it means unlabelled, as in "
            "Hugging Face datasets, leave those cells blank."
        )


def _named(value: Any, names: Sequence[str]) -> Any:
    """Class ids as their names. -1 is no label."""
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    if not re.fullmatch(r"-?\d+", text := tidy(cell_text(value))) or value in names:
        return value
    return None if int(text) < 0 else names[int(text)] if int(text) < len(names) else value


def _r_range(value: Any) -> Any:
    """R prints c(1, 2, 3) as 1:3."""
    ends = re.fullmatch(r"(\d{1,4}):(\d{1,4})", value) if isinstance(value, str) else None
    return list(range(int(ends[1]), int(ends[2]) + 1)) if ends else value


def _without_gaps(table: Table, values: list[Any]) -> list[Any]:
    """Among names, NA is a name. Among numbers, flags or lists, or as R writes it, it is a gap."""
    others = [each for each in values if cell_text(each).strip() not in (*_GAPS, "")]
    has_names = not all(
        isinstance(each, list) or truth(text) is not None or re.fullmatch(r"[-+]?[\d.]+", text)
        for each, text in zip(others, map(cell_text, others), strict=True)
    )
    gaps = {"NA"} if has_names and table.bare_na_is_gap else set() if has_names else _GAPS
    return [None if isinstance(each, str) and each in gaps else each for each in values]


def _from_lists(values: list[Any], columns: dict[str, Any], trained: Mapping[str, Any]) -> Any:
    """Rows of 0/1 as the places of their 1s; None if the lists hold ids. `columns` keeps which."""
    filled = [value for value in values if cell_text(value).strip()]
    may_be_flags = trained.get("lists_of_flags", "class_names" not in columns)
    if not (may_be_flags and (places := flags_as_positions(filled))):
        if any(isinstance(value, list) for value in filled):
            columns["lists_of_flags"] = False
        return None
    found = iter(places)
    return [next(found) if cell_text(value).strip() else None for value in values]


def listed_labels(
    table: Table, cells: Sequence[Row], columns: dict[str, Any], trained: Mapping[str, Any]
) -> list[Labels]:
    """The labels in each of a column's distinct cells, which come with a row that has them."""
    (column,), separator = columns["label_columns"], columns["label_separator"]
    values = []
    for number, cell in cells:
        try:
            values.append(read_cell(cell))
        except ValueError:
            raise InputError(
                f"Row {number:,} of {table.name} has {cell_text(cell)[:60]!r} in {column!r}. "
                "Labels are a name, a list of names, or an object of names and 0/1; not spans or "
                "other nested objects."
            ) from None
    if any(isinstance(cell, str) and cell.startswith("c(") for _, cell in cells):
        values = list(map(_r_range, values))
    values = _without_gaps(table, values)
    flags, names = _from_lists(values, columns, trained), columns.get("class_names")
    values = [_named(value, names) if names else value for value in flags or values]
    multi_label = bool(separator) or any(isinstance(value, list) for value in values)
    _check_single(
        table, column, {cell_text(v) for v in values if not isinstance(v, list)}, separator
    )

    def labels_in(cell: Any) -> Labels:
        if flags and cell is None:
            return None
        if not isinstance(cell, list):
            cell = split_cell(cell_text(cell), separator) if separator else [cell]
        labels = tuple(text for text in map(cell_text, cell) if text.strip())
        return labels if labels or multi_label else None

    return list(map(labels_in, values))


def _flag(table: Table, number: int, column: str, cell: str) -> bool:
    if (flag := truth(cell.strip() or "0")) is None:
        raise InputError(
            f"Row {number:,} of {table.name} has {cell[:60]!r} in {column!r}. Where there are "
            "several label columns, each holds 0/1, true/false or yes/no."
        )
    return flag


def flagged_labels(table: Table, rows: list[Row], columns: Sequence[str]) -> list[Labels]:
    """With no Python call for a cell that is like an earlier one: there may be thousands a row."""
    place_of = {column: place for place, column in enumerate(table.columns)}
    pick, flags = operator.itemgetter(*map(place_of.get, columns)), dict[Any, bool]()
    found: list[Labels] = []
    for number, cells in rows:
        own = tuple(map(cells.get, columns)) if isinstance(cells, dict) else pick(cells)
        try:
            found.append(tuple(itertools.compress(columns, map(flags.__getitem__, own))))
        except (KeyError, TypeError):
            for column, cell in zip(columns, own, strict=True):
                flag = _flag(table, number, column, cell_text(cell))
                flags[cell] = flag
            found.append(tuple(itertools.compress(columns, map(flags.__getitem__, own))))
    return found
