"""The labels of all of a table's rows, in whichever way its columns hold them."""

import itertools
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tfwpl.readers.columns import row_texts
from tfwpl.readers.exports.annotations import Annotations, Answer, field
from tfwpl.readers.exports.votes import settle
from tfwpl.readers.flags import column_labels, not_a_flag
from tfwpl.readers.headers import cell_text
from tfwpl.readers.label_cells import split_cell
from tfwpl.readers.label_columns import listed_labels, named, not_labels
from tfwpl.readers.labels import NO_LABEL, Labels, Unlabelled, truth
from tfwpl.readers.minus_one import MARKED, UNLABELLED, is_minus_one, resolve_names
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.repeated_columns import list_parts
from tfwpl.readers.spools import RowSpool
from tfwpl.readers.tables import Table


def _in_one_column(
    table: Table, spool: RowSpool, columns: dict[str, Any], options: ReadingOptions
) -> list[Labels]:
    """Labels repeat, so each distinct cell is read once."""
    distinct: dict[str, tuple[int, Any]] = {}
    keys: list[str] = []
    for rows in spool.chunks():
        cells = table.cells(rows, columns["label_columns"][0])
        own = [sys.intern(cell if type(cell) is str else f"\0{cell!r}") for cell in cells]
        for key, place in dict(zip(reversed(own), reversed(range(len(own))), strict=True)).items():
            distinct.setdefault(key, (rows[place][0], cells[place]))
        keys += own
    labels = listed_labels(table, list(distinct.values()), columns, options)
    return list(map(dict(zip(distinct, labels, strict=True)).__getitem__, keys))


def _split(labels: Labels, separator: str | None) -> Labels:
    if not (separator and isinstance(labels, tuple)):
        return labels
    return tuple(part for label in labels for part in split_cell(label, separator) if part.strip())


def _in_repeated_columns(table: Table, spool: RowSpool, parts: Sequence[str]) -> list[Labels]:
    return [
        tuple(filter(str.strip, map(cell_text, cells)))
        for rows in spool.chunks()
        for cells in zip(*(table.cells(rows, part) for part in parts), strict=True)
    ]


def _answers(
    table: Table, spool: RowSpool, annotations: Annotations, question: str, texts: list[str]
) -> Iterator[tuple[Hashable, Sequence[Answer] | Unlabelled]]:
    """Joined exports may use an id twice, so the text is part of a row's identity."""
    for rows in spool.chunks():
        for (number, cells), text in zip(rows, row_texts(table, rows, texts), strict=True):
            record, item = table.record(cells), annotations.item_column
            try:
                answers = annotations.answers(record, question)
            except ValueError:
                raise not_labels(table, number, question, record.get(question)) from None
            yield (cell_text(field(record, item)), hash(text)) if item else number, answers


def _as_flags(
    table: Table, spool: RowSpool, questions: list[str], answers: list[list[Labels]]
) -> Iterator[Labels]:
    """Several questions are several labels, each with a yes or a no."""
    for (number, _), *own in zip(spool, *answers, strict=True):
        if unanswered := [each or NO_LABEL for each in own if not (each and type(each) is tuple)]:
            yield unanswered[0]
            continue
        for question, chosen in zip(questions, own, strict=True):
            if chosen[1:] or truth(chosen[0]) is None:
                raise not_a_flag(table, number, question, ", ".join(chosen))
        flags = [chosen[0] for chosen in own]
        is_known = not any(map(is_minus_one, flags))
        yield tuple(itertools.compress(questions, map(truth, flags))) if is_known else MARKED


def _was_multi_label(trained: Mapping[str, Any]) -> bool:
    has_lists = "lists_of_flags" in trained or bool(trained.get("label_separator"))
    return has_lists or "multi_label" in trained or len(trained.get("label_columns", ())) > 1


def _annotated(
    table: Table,
    spool: RowSpool,
    annotations: Annotations,
    columns: dict[str, Any],
    options: ReadingOptions,
) -> list[Labels]:
    questions, found = columns["label_columns"], []
    was_multi_label = _was_multi_label(options.trained) and not questions[1:]
    for question in questions:
        answers = _answers(table, spool, annotations, question, columns["text_columns"])
        labels, multi_label = settle(answers, options.known_labels, was_multi_label)
        found.append(labels)
    if questions[1:]:
        return list(_as_flags(table, spool, questions, found))
    columns.update({"multi_label": True} if multi_label else {})
    split, names = (
        (_split(own, options.label_separator) for own in found[0]),
        columns.get("class_names", ()),
    )
    return [named(own, names) if isinstance(own, tuple) else own for own in split]


def row_labels(
    table: Table, spool: RowSpool, columns: dict[str, Any], options: ReadingOptions
) -> list[Labels]:
    """What a later file needs, to be read in the same way, is added to `columns`."""
    names, annotations = columns["label_columns"], table.export.annotations
    if annotations and all(map(annotations.is_question, names)):
        found = _annotated(table, spool, annotations, columns, options)
    elif parts := list_parts(table, names):
        listed = _in_repeated_columns(table, spool, parts)
        found = [_split(own, options.label_separator) for own in listed]
    elif names[1:]:
        found, meaning = column_labels(table, spool, names, options)
        columns.update({"minus_one": meaning} if meaning else {})
        return found
    else:
        found = _in_one_column(table, spool, columns, options)
    if names[0] in table.class_names:  # Hugging Face's convention, even where ids are not named.
        options = replace(options, minus_one=UNLABELLED)
    where = f"The column {names[0]!r} of {table.name}"
    found, meaning = resolve_names(found, options, where, names[0])
    columns.update({"minus_one": meaning} if meaning else {})
    return found
