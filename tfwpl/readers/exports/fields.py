"""Reading the fields of an export, also after a spreadsheet has changed their form."""

from collections.abc import Iterable
from typing import Any

from tfwpl.readers.annotations import Fields
from tfwpl.readers.headers import cell_text, name_key
from tfwpl.readers.labels.cells import read_cell
from tfwpl.readers.labels.spelling import label_key


def as_object(value: Any) -> Fields:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Fields]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def word(cell: Any) -> str:
    """A status, however it is spelt."""
    return label_key(cell_text(cell))


def columns_named(columns: Iterable[str], names: Iterable[str]) -> set[str]:
    keys = set(map(name_key, names))
    return {column for column in columns if name_key(column) in keys}


def names_in(cell: Any) -> tuple[str, ...]:
    """The labels of one answer, also as a CSV prints them."""
    value = read_cell(cell)
    if isinstance(value, dict):
        value = [name for name, flag in value.items() if flag == 1]
    return tuple(filter(str.strip, map(cell_text, value if isinstance(value, list) else [value])))
