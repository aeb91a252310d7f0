"""Guessing which of a table's columns hold the text and the labels."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

from tfwpl.errors import InputError, listing
from tfwpl.readers.features.choosing import FEWEST_FOR_A_TABLE, ColumnSample
from tfwpl.readers.features.inference import FREE_TEXT, IDENTIFIER
from tfwpl.readers.headers import LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, cell_text, name_key
from tfwpl.readers.labels.cells import read_cell
from tfwpl.readers.labels.spelling import GAPS, label_key, truth
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import Table, TableRow
from tfwpl.rows.features import Kind

_WEAK_NAMES = LABEL_NAMES - {"label", "class", "target", "y"}
_MEASURE = re.compile(r"\W*\d[\d.,' ]*\S{1,4}")  # Such as 350 kg.


def _values(table: Table, rows: Sequence[TableRow], column: str) -> list[Any]:
    cells = table.cells(rows, column)
    return [cell for cell in cells if (cell if type(cell) is str else cell_text(cell)).strip()]


def _first_filled(stored: StoredRows, column: str) -> list[Any]:
    cells = (cell for rows in stored.in_memory for cell in stored.table.cells(rows, column))
    return list(itertools.islice(filter(None, cells), 9))


def _is_wordy(values: list[Any]) -> bool:
    texts = [value for value in values if isinstance(value, str) and len(value) > 4]
    # Three words, or a run of a script that has no spaces.
    wordy = re.compile(r"[^\W\d]{2}\S*\s+\S+\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{5}")
    sentences = (text for text in texts if wordy.search(text, 0, 300))
    return any(itertools.islice(sentences, len(values) // 2, None))


def _is_prose(values: list[Any]) -> bool:
    texts = {value for value in values if isinstance(value, str) and len(value) > 4}
    return len(texts) > min(len(values) / 2, 200) and _is_wordy(values)


def _could_be_labels(cell: Any) -> bool:
    """False for a cell that holds an embedding, a list of spans, or a record of other things."""
    with contextlib.suppress(ValueError):  # Label Studio wraps its names in objects.
        cell = names if isinstance(names := read_cell(cell), list) else cell
    if isinstance(cell, dict):
        return all(
            isinstance(flag, Real | None) and (0 <= float(flag or 0) <= 1 or flag == -1)
            for flag in cell.values()
        )
    return all(isinstance(item, str | int) or item in (0, 1, -1, None) for item in cell)


def _is_categorical(values: list[Any], rows: int) -> bool:
    if nested := [value for value in values if isinstance(value, list | tuple | set | dict)]:
        return any(nested) and all(map(_could_be_labels, nested[:100]))
    return 2 <= len(set(map(label_key, set(map(cell_text, values))))) <= max(rows / 3, 2)


def _cannot_tell(table: Table, kind: str, candidates: Sequence[str]) -> InputError:
    hint = f" It could be {listing(candidates)}." if candidates else ""
    return InputError(
        f"Cannot tell which column of {table.name} holds the {kind}.{hint} "
        f"Name it with --{kind}-column. The columns are {listing(table.columns, 50)}."
    )


def _with_names(columns: Sequence[str], names: frozenset[str]) -> list[str]:
    # `unique_names` marks a repeated name with "(2)"; it is still that name.
    return [column for column in columns if name_key(re.sub(r" \(\d+\)$", "", column)) in names]


def _short_texts(table: Table, rows: Sequence[TableRow], free: list[str]) -> list[str]:
    """The columns that could be texts of a word or two: anything varied that has letters."""
    found = []
    for column in free:
        values = _values(table, rows, column)
        cells = (text for text in map(cell_text, values) if not _MEASURE.fullmatch(text))
        wordy = sum(bool(re.search(r"[^\W\d_]{2}", text)) for text in cells)
        if wordy > len(rows) / 2 and (len(free) == 1 or not _is_categorical(values, len(rows))):
            found.append(column)
    return found


def _is_table(sample: ColumnSample, free: list[str], features: int, labels: int) -> bool:
    """Whether columns without sentences are a table's, and not short texts with a few extras."""
    named = _with_names(free, LABEL_NAMES)[:labels]
    others, unknown_labels = [c for c in free if c not in named], labels - len(named)
    texts = _short_texts(sample.table, sample.rows, others)
    texts = [c for c in texts if not _is_categorical(sample.cells(c), len(sample.rows))]
    texts = [column for column in texts if sample.content(column) in (FREE_TEXT, Kind.CATEGORY)]
    usable = sample.usable([column for column in others if column not in texts])
    if len(texts) != 1:
        worded = [
            c for c in usable if _is_wordy(sample.cells(c)) and sample.content(c) != Kind.DATE
        ]
        return features + len(usable) - unknown_labels > len(worded[:1])
    # Beside such texts, 0/1 columns may be labels.
    sure = [c for c in usable if not (unknown_labels and _are_flags(sample.cells(c)))]
    if is_table := features + len(sure) >= FEWEST_FOR_A_TABLE:
        sample.table.notes.append(
            f"Warning: {texts[0]!r} is not read as a text. If it is one, give --text-column."
        )
    return is_table


def _are_flags(values: list[Any]) -> bool:
    return None not in map(truth, set(map(cell_text, values)) - GAPS)


def guess_text_columns(
    sample: ColumnSample, taken: Sequence[str], features: int | None, labels: int
) -> list[str]:
    """`features` counts those that are named, and is None if there must be a text.

    `labels` is how many of the free columns at least hold labels.
    """
    table, rows, export = sample.table, sample.rows, sample.table.export
    found = (table.find(name) for name in export.text_columns)
    if usual := [column for column in found if column and column not in taken]:
        return usual
    free = [column for column in table.columns if column not in (*taken, *export.bookkeeping)]
    if export.tool:  # Answers can be as wordy as texts.
        free = [column for column in free if not column.lower().endswith(".responses")]
    named = _with_names(free, TEXT_NAMES)
    if len(free) > 1:  # Not doccano's list of comments, which is empty.
        named = [c for c in named if set(map(cell_text, table.cells(rows, c))) != {"[]"}]
    if len(named) == 1 and _is_prose(_values(table, rows, named[0])):
        prose = named
    else:
        others = (c for c in free if not _with_names([c], LABEL_NAMES))
        prose = [c for c in others if _is_prose(_values(table, rows, c))]
        prose = [c for c in prose if sample.content(c) != Kind.DATE]
    if len(named) == 1 and (named[0] in prose or not prose):
        titles = _with_names(free, TITLE_NAMES)
        # A "subject" with a few values is a category, and may be the label under another name.
        varied = [c for c in titles if not _is_categorical(_values(table, rows, c), len(rows))]
        return varied + named
    may_be_table = features is not None and not (prose or named or export.tool)
    if may_be_table and _is_table(sample, free, features or 0, labels):
        return []
    if len(table.columns) == len(free) == 1:
        return free
    if not prose and not named:
        prose = _short_texts(table, rows, free)
        prose = [c for c in prose if sample.content(c) not in (IDENTIFIER, Kind.DATE)] or prose
    if len(prose) == 1 and set(named) <= set(prose):
        return prose
    raise _cannot_tell(table, "text", list(dict.fromkeys(named + prose)))


def chosen_question(table: Table, questions: list[str]) -> list[str]:
    named = [own for own in questions if name_key(own.removesuffix(".responses")) in LABEL_NAMES]
    if len(questions) > 1 and len(named) != 1:
        raise _cannot_tell(table, "label", questions)
    return named or questions


def usual_label_column(table: Table, stored: StoredRows) -> list[str]:
    for column in table.export.label_columns:
        if any(cell_text(cell).strip() not in ("", "[]") for cell in stored.cells(column)):
            return [column]
    raise InputError(
        f"{table.name} ({table.export.tool}) has no labels. Give a folder with a file or a "
        "subfolder for each class, or name a field with --label-column. The fields are "
        f"{listing(table.columns, 50)}."
    )


def guess_label_columns(
    stored: StoredRows, rows: Sequence[TableRow], taken: list[str], among_features: bool
) -> list[str]:
    """`among_features`, a "category" or some 0/1 columns are as likely to be features."""
    table = stored.table
    free = [c for c in table.columns if c not in taken and c not in table.export.bookkeeping]
    if annotations := table.export.annotations:
        free = [c for c in free if name_key(c) != name_key(annotations.item_column or "")]
    named = _with_names(free, LABEL_NAMES)
    if named and table.list_parts(named):
        return named[:1]
    sure = [column for column in named if name_key(column) not in _WEAK_NAMES - {"labels"}]
    if len(sure) == 1 and among_features:
        return sure
    if len(named) == 1 and name_key(named[0]) not in _WEAK_NAMES:
        return named
    # A sparse column may be blank in all of a sample.
    values = {c: _values(table, rows, c) or _first_filled(stored, c) for c in free}
    candidates = [column for column in free if _is_categorical(values[column], len(rows))]
    if among_features:
        if len(candidates) != 1:
            raise _cannot_tell(table, "label", candidates)
        return candidates
    texts = {c: {cell_text(value).strip() for value in values[c]} - GAPS for c in free}
    others = {c: sorted(text for text in texts[c] if truth(text) is None) for c in free}
    flags = [column for column in free if texts[column] and not others[column]]
    # A column called "topic" may be just one of several 0/1 labels.
    if len(named) == 1 and not (len(flags) > 1 and named[0] in flags):
        return named
    if len(flags) > 1 and set(flags) >= {*candidates, *named}:
        return flags
    if not named and 1 in (len(candidates), len(free)):
        return candidates or free
    spoilt = [c for c in candidates if 0 < len(others[c]) <= len(texts[c]) - len(others[c]) > 1]
    cause = f"{spoilt[0]!r} has {others[spoilt[0]][0][:60]!r} among its 0/1. " if spoilt else ""
    raise InputError(f"{cause}{_cannot_tell(table, 'label', named or candidates)}")
