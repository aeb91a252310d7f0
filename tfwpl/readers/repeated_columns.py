"""Columns that have one name: a list with a column for each value, or a doubt."""

from collections.abc import Sequence

from tfwpl.errors import InputError, listing
from tfwpl.readers.headers import name_key
from tfwpl.readers.tables import Row, Table

_LIST_NAMES = {"labels", "tags", "topics", "categories", "classes", "keywords", "components"}


def list_parts(table: Table, columns: Sequence[str]) -> list[str]:
    """If the columns belong to one list of values, all of that list's columns."""
    first, parts = columns[0], table.repeats(columns[0])
    is_list = first in table.export.list_columns or (parts[1:] and name_key(first) in _LIST_NAMES)
    return parts if is_list and set(columns) <= set(parts) else []


def check_not_repeated(table: Table, rows: Sequence[Row], name: str, column: str) -> None:
    """Of a column that was asked for by `name`, repeats could be more labels or other opinions."""
    if name.isdecimal() or list_parts(table, [column]):
        return
    repeats = [own for own in table.repeats(column) if own == column or own.endswith(")")]
    if any(table.cells(rows, own) != table.cells(rows, column) for own in repeats[1:]):
        places = [table.columns.index(own) + 1 for own in repeats]
        raise InputError(
            f"{table.name} has {len(repeats)} columns with the same name, {column!r}. Choose one "
            f"by its position ({listing(places)}), or name them all 'labels' if each holds one of "
            "a row's labels."
        )
