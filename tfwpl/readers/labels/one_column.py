"""Each row's labels, from a column of names or of lists."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.readers.annotations import NO_LABEL, Labels
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels.cells import read_cell, seems_joined, split_cell
from tfwpl.readers.labels.flags import matrix_labels, object_labels
from tfwpl.readers.labels.minus_one import MARKED
from tfwpl.readers.labels.spelling import GAPS, an_amount, label_key, tidy, truth
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import Table
from tfwpl.rows import SourceColumns


def _is_learnt(label: str, options: ReadingOptions) -> bool:
    return label_key(label) in map(label_key, options.known_labels)


def check_not_amounts(labels: Collection[str], where: str, options: ReadingOptions) -> None:
    if options.label_separator is not None or not (amount := an_amount(labels)):
        return
    if not _is_learnt(amount, options):
        raise InputError(
            f"{where} has fractions such as {amount[:60]!r}, and a label is a class, not an "
            "amount. Cut them into 0 and 1, for example at 0.5. If each number is a class, give "
            "--label-separator ''."
        )


def _check_single(table: Table, where: str, labels: set[str], options: ReadingOptions) -> None:
    check_not_amounts(labels, where, options)
    if options.label_separator is None and (found := seems_joined(labels)):
        label, joiner, is_sure = found
        message = (
            f"{where} has cells such as {label[:60]!r}, which look like lists. Give "
            f"--label-separator {joiner!r} to split them, or --label-separator '' to keep them "
            "whole."
        )
        if is_sure and not _is_learnt(label, options):
            raise InputError(message)
        table.notes.append(f"Warning: each cell is taken for one label. {message}")


def named(labels: Sequence[Any], names: Sequence[str]) -> Labels:
    """The labels as text, with class ids turned into names. A negative id means unlabelled."""
    found = []
    for label in labels:
        text = cell_text(label)
        if names and label not in names and re.fullmatch(r"-?\d+", tidy(text)):
            if (number := int(tidy(text))) < 0:
                return MARKED
            text = names[number] if number < len(names) else text
        found.append(text)
    return tuple(filter(str.strip, found))


def _r_range(value: Any) -> Any:
    """R prints c(1, 2, 3) as 1:3."""
    ends = re.fullmatch(r"(\d{1,4}):(\d{1,4})", value) if isinstance(value, str) else None
    return list(range(int(ends[1]), int(ends[2]) + 1)) if ends else value


def _without_gaps(table: Table, values: list[Any]) -> list[Any]:
    """Among names, NA is a name. Among numbers, flags or lists, or as R writes it, it is a gap."""
    others = [each for each in values if cell_text(each).strip() not in (*GAPS, "")]
    has_names = not all(
        isinstance(each, list | dict)
        or truth(text) is not None
        or re.fullmatch(r"[-+]?[\d.]+", text)
        for each, text in zip(others, map(cell_text, others), strict=True)
    )
    gaps = {"NA"} if has_names and table.bare_na_is_gap else set() if has_names else GAPS
    return [None if isinstance(each, str) and each in gaps else each for each in values]


def not_labels(table: Table, number: int, column: str, cell: Any) -> InputError:
    return InputError(
        f"Row {number:,} of {table.name} has {cell_text(cell)[:60]!r} in {column!r}. Labels are a "
        "name, a list of names, or an object of names and 0/1; not spans or other nested objects."
    )


def listed_labels(
    stored: StoredRows, columns: SourceColumns, options: ReadingOptions
) -> tuple[list[Labels], np.ndarray, SourceColumns]:
    """Labels repeat, so each distinct cell is read once. The result is as `table_labels`'s."""
    table, column, separator = stored.table, columns.label_columns[0], options.label_separator
    where, (cells, indices) = f"The column {column!r} of {table.name}", stored.distinct(column)
    values = []
    for index, cell in enumerate(cells):
        try:
            values.append(read_cell(cell))
        except ValueError:
            raise not_labels(table, stored.numbers[indices == index][0], column, cell) from None
    if any(isinstance(cell, str) and cell.startswith("c(") for cell in cells):
        values = list(map(_r_range, values))
    values = _without_gaps(table, values)
    may_be_flags = options.trained.lists_of_flags is None and not columns.class_names
    if may_be_flags and (flagged := matrix_labels(values, (), options, where)):
        return flagged[0], indices, replace(columns, minus_one=flagged[1])
    if any(isinstance(value, list) for value in values):
        columns = replace(columns, lists_of_flags=False)
    single = {cell_text(value) for value in values if not isinstance(value, list | dict)}
    _check_single(table, where, single, options)
    objects, meaning = object_labels([v for v in values if isinstance(v, dict)], options, where)
    from_objects = iter(objects)
    multi_label = bool(separator) or any(isinstance(value, list | dict) for value in values)
    # Where "none" is written as [], a blank is something else.
    blank_is_none = multi_label and [] not in values

    def labels_in(value: Any) -> Labels:
        if isinstance(value, dict):
            return next(from_objects)
        if not isinstance(value, list):
            if not (text := cell_text(value)).strip():
                return () if blank_is_none else NO_LABEL
            value = split_cell(text, separator) if separator else [value]
        return named(value, columns.class_names)

    return list(map(labels_in, values)), indices, replace(columns, minus_one=meaning)
