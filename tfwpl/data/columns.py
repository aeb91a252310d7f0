"""Working out which columns hold the text and which the labels."""

import re
from collections.abc import Sequence
from typing import Any

from tfwpl.data.decoding import MAX_ROW_BYTES, too_long
from tfwpl.data.headers import LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, cell_text, name_key
from tfwpl.data.labels import label_key, truth
from tfwpl.data.tables import Row, Table
from tfwpl.errors import InputError, listing, unknown

_WEAK_NAMES = LABEL_NAMES - {"label", "class", "target", "y"}


def find_column(table: Table, name: str) -> str | None:
    """By exact name, then by a looser match, then by position from 1."""
    if name in table.columns:
        return name
    alike = [column for column in table.columns if name_key(column) == name_key(name)]
    if len(alike) == 1:
        return alike[0]
    if name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    return None


def named_columns(table: Table, names: Sequence[str]) -> list[str]:
    columns = []
    for name in names:
        if (column := find_column(table, name)) is None:
            raise unknown("column", name, table.columns)
        columns.append(column)
    return list(dict.fromkeys(columns))


def row_text(table: Table, row: Row, columns: Sequence[str]) -> str:
    text = "\n".join(filter(None, (cell_text(row[1].get(column)) for column in columns)))
    if len(text) > MAX_ROW_BYTES:
        raise too_long(table.name, f"Row {row[0]:,}")
    return text


def _values(rows: Sequence[Row], column: str) -> list[Any]:
    return [cells[column] for _, cells in rows if cell_text(cells.get(column)).strip()]


def _is_prose(values: list[Any]) -> bool:
    texts = [value for value in values if isinstance(value, str)]
    # Three words, or a run of a script that has no spaces.
    wordy = re.compile(r"[^\W\d]{2}\S*\s+\S+\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{5}")
    return sum(bool(wordy.search(text[:300])) for text in texts) > len(values) / 2 and (
        len(set(texts)) > min(len(values) / 2, 200)
    )


def _is_categorical(values: list[Any], rows: int) -> bool:
    if any(isinstance(value, list) for value in values):
        return True
    return 2 <= len({label_key(cell_text(value)) for value in values}) <= max(rows / 3, 2)


def _ask(table: Table, kind: str, candidates: Sequence[str]) -> InputError:
    hint = f" It could be {listing(candidates)}." if candidates else ""
    return InputError(
        f"Cannot tell which column of {table.name} holds the {kind}.{hint} "
        f"Name it with --{kind}-column. The columns are {listing(table.columns, 50)}."
    )


def _with_names(columns: Sequence[str], names: frozenset[str]) -> list[str]:
    # `unique_names` marks a repeated name with "(2)"; it is still that name.
    return [column for column in columns if name_key(re.sub(r" \(\d+\)$", "", column)) in names]


def infer_text_columns(table: Table, rows: Sequence[Row], taken: Sequence[str] = ()) -> list[str]:
    free = [column for column in table.columns if column not in taken]
    named = _with_names(free, TEXT_NAMES)
    prose = [column for column in free if _is_prose(_values(rows, column))]
    if len(named) == 1 and (named[0] in prose or not prose):
        titles = _with_names(free, TITLE_NAMES)
        # A "subject" with a few values is a category, and may be the label under another name.
        return [c for c in titles if not _is_categorical(_values(rows, c), len(rows))] + named
    if len(table.columns) == len(free) == 1:
        return free
    if not prose and not named:  # Texts of a word or two: anything varied that has letters.
        for column in free:
            values = _values(rows, column)
            wordy = sum(bool(re.search(r"[^\W\d_]{2}", cell_text(value))) for value in values)
            if wordy > len(rows) / 2 and (len(free) == 1 or not _is_categorical(values, len(rows))):
                prose.append(column)
    if len(prose) == 1 and set(named) <= set(prose):
        return prose
    raise _ask(table, "text", list(dict.fromkeys(named + prose)))


def infer_label_columns(table: Table, rows: Sequence[Row], taken: Sequence[str]) -> list[str]:
    free = [column for column in table.columns if column not in taken]
    values = {column: _values(rows, column) for column in free}
    candidates = [column for column in free if _is_categorical(values[column], len(rows))]
    flags = [
        column
        for column in free
        if values[column] and all(truth(cell_text(value)) is not None for value in values[column])
    ]
    named = _with_names(free, LABEL_NAMES)
    # A column called "topic" may be just one of several 0/1 labels.
    if len(named) == 1 and not (
        len(flags) > 1 and name_key(named[0]) in _WEAK_NAMES and named[0] in flags
    ):
        return named
    if len(flags) > 1 and set(flags) >= {*candidates, *named}:
        return flags
    if not named and 1 in (len(candidates), len(free)):
        return candidates or free
    raise _ask(table, "label", named or candidates)
