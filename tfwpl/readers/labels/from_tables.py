"""The labels of all of a table's rows, in whichever way its columns hold them."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfwpl.readers.annotations import NO_LABEL, Annotations, Answer, Labels, Unlabelled
from tfwpl.readers.headers import cell_text, field
from tfwpl.readers.labels.cells import split_cell
from tfwpl.readers.labels.flags import column_labels, not_a_flag
from tfwpl.readers.labels.minus_one import MARKED, UNLABELLED, is_minus_one, resolve_names
from tfwpl.readers.labels.one_column import listed_labels, named, not_labels
from tfwpl.readers.labels.spelling import truth
from tfwpl.readers.labels.votes import settle
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import Table
from tfwpl.rows import SourceColumns


def _split(labels: Labels, separator: str | None) -> Labels:
    if not (separator and isinstance(labels, tuple)):
        return labels
    return tuple(part for label in labels for part in split_cell(label, separator) if part.strip())


def _answers(
    stored: StoredRows, annotations: Annotations, question: str, text_columns: list[str]
) -> Iterator[tuple[Hashable, Sequence[Answer] | Unlabelled]]:
    """Joined exports may use an id twice, so the text is part of a row's identity."""
    table, item = stored.table, annotations.item_column
    for rows in stored.chunks():
        for (number, cells), text in zip(rows, table.texts(rows, text_columns), strict=True):
            record = table.record(cells)
            try:
                answers = annotations.answers(record, question)
            except ValueError:
                raise not_labels(table, number, question, record.get(question)) from None
            yield (cell_text(field(record, item)), hash(text)) if item else number, answers


def _as_flags(table: Table, number: int, questions: list[str], answers: list[Any]) -> Labels:
    """Several questions are several labels, each with a yes or a no."""
    if unanswered := [each or NO_LABEL for each in answers if not (each and type(each) is tuple)]:
        return unanswered[0]
    for question, chosen in zip(questions, answers, strict=True):
        if chosen[1:] or truth(chosen[0]) is None:
            raise not_a_flag(table, number, question, ", ".join(chosen))
    flags = [chosen[0] for chosen in answers]
    is_known = not any(map(is_minus_one, flags))
    return tuple(itertools.compress(questions, map(truth, flags))) if is_known else MARKED


def _annotated(
    stored: StoredRows, annotations: Annotations, columns: SourceColumns, options: ReadingOptions
) -> tuple[list[Labels], SourceColumns]:
    questions, trained, found = columns.label_columns, options.trained, []
    had_lists = trained.lists_of_flags is not None or trained.label_separator or trained.multi_label
    was_multi_label = bool(had_lists or trained.label_columns[1:]) and not questions[1:]
    for question in questions:
        answers = _answers(stored, annotations, question, columns.text_columns)
        labels, multi_label = settle(answers, options.known_labels, was_multi_label)
        found.append(labels)
    if questions[1:]:
        rows = zip(stored.numbers, *found, strict=True)
        return [_as_flags(stored.table, number, questions, own) for number, *own in rows], columns
    split = (_split(own, options.label_separator) for own in found[0])
    labels = [named(own, columns.class_names) if isinstance(own, tuple) else own for own in split]
    return labels, replace(columns, multi_label=multi_label or None)


def table_labels(
    stored: StoredRows, columns: SourceColumns, options: ReadingOptions
) -> tuple[list[Labels], np.ndarray, SourceColumns]:
    """Sets of labels, the index of each row's set, and `columns` with how the labels were read."""
    table, names, indices = stored.table, columns.label_columns, np.arange(len(stored.numbers))
    if (annotations := table.export.annotations) and all(map(annotations.is_question, names)):
        found, columns = _annotated(stored, annotations, columns, options)
    elif parts := table.list_parts(names):
        rows = zip(*map(stored.cells, parts), strict=True)
        listed = (tuple(filter(str.strip, map(cell_text, cells))) for cells in rows)
        found = [_split(own, options.label_separator) for own in listed]
    elif names[1:]:
        found, meaning = column_labels(stored, names, options)
        return found, indices, replace(columns, minus_one=meaning)
    else:
        found, indices, columns = listed_labels(stored, columns, options)
    if names[0] in table.class_names:  # Hugging Face's convention, even where ids are not named.
        options = replace(options, minus_one=UNLABELLED)
    where = f"The column {names[0]!r} of {table.name}"
    found, meaning = resolve_names(found, options, where, names[0])
    return found, indices, replace(columns, minus_one=meaning or columns.minus_one)
