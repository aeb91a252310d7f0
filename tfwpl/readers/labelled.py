"""Reading texts and their labels, from a table or from a folder of classes."""

import contextlib
import gc
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.readers.annotations import NO_LABEL, Labels, Unlabelled
from tfwpl.readers.columns import choose_columns
from tfwpl.readers.containers.folders import class_files, class_folders, class_name
from tfwpl.readers.containers.unpacking import source_name
from tfwpl.readers.corpus import Corpus
from tfwpl.readers.formats.text_folders import texts_in_folder
from tfwpl.readers.headers import cell_text
from tfwpl.readers.inputs import read_inputs, read_texts
from tfwpl.readers.labels.from_tables import table_labels
from tfwpl.readers.labels.minus_one import resolve_names
from tfwpl.readers.labels.spelling import MAX_LABELS, are_codes
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.picks import are_picked, gaps_in_sample, pick_columns, times_drawn
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.table_files import open_table
from tfwpl.readers.weights_and_groups import read_groups, read_weights
from tfwpl.rows import Role, Rows

_MOST_COLUMNS = MAX_LABELS + 100


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, but so many new lists make Python search all of TensorFlow for some."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _usable(
    stored: StoredRows, is_blank: np.ndarray, label_sets: Sequence[Labels], indices: np.ndarray
) -> np.ndarray:
    """Whether each row has an input and labels. The others are counted as skipped."""
    is_skipped = is_blank | np.array([isinstance(own, Unlabelled) for own in label_sets])[indices]
    for row in np.flatnonzero(is_skipped).tolist():
        labels: Any = label_sets[indices[row]]
        stored.table.skip("no text" if is_blank[row] else labels.reason, stored.numbers[row])
    return ~is_skipped


def _unanswered_picks(
    stored: StoredRows, columns: list[str], label_sets: Sequence[Labels], indices: np.ndarray
) -> np.ndarray:
    """`suggest` leaves the labels blank. That means "none" only if the file has no other way."""
    none = np.zeros(len(indices), bool)
    if not (marks := pick_columns(stored.table)):
        return none
    is_picked = np.any([are_picked(stored.cells(column)) for column in marks], axis=0)
    is_blank = (has_none := np.array([own == () for own in label_sets])[indices]).copy()
    for column in columns:
        is_blank[is_blank] = [
            not cell_text(cell).strip()
            for cell in itertools.compress(stored.cells(column), is_blank)
        ]
    if (has_none & ~is_blank).any() and not (is_blank & ~is_picked).any():
        return is_blank
    if count := (is_blank & is_picked).sum():
        stored.table.notes.append(
            f"{count:,} rows that tfwpl chose are blank, and count as negatives. Delete any that "
            "nobody has read."
        )
    return none


@_collector_paused()
def read_labelled_table(source: Any, options: ReadingOptions) -> Corpus:
    with open_table(source, options) as table:
        if len(table.columns) > _MOST_COLUMNS and not (options.label_column or options.trained):
            raise InputError(
                f"{table.name} has {len(table.columns):,} columns, and the limit is "
                f"{MAX_LABELS:,} labels. Name the ones to read with --label-column."
            )
        stored = StoredRows(table)
    if not stored.in_memory:
        raise InputError(f"{table.name} has no rows.")
    label_sets, indices, columns = table_labels(stored, choose_columns(stored, options), options)
    if (is_open := _unanswered_picks(stored, columns.label_columns, label_sets, indices)).any():
        label_sets, indices = [*label_sets, NO_LABEL], np.where(is_open, len(label_sets), indices)
    texts, is_blank = read_texts(stored, columns.text_columns)
    kept = _usable(stored, is_blank & (not columns.features), label_sets, indices)
    places, indices = stored.numbers[kept], indices[kept]

    def cells(column: str) -> list[Any]:
        return list(itertools.compress(stored.cells(column), kept))

    def where(row: int) -> str:
        return f"The weight in row {places[row]:,} of {table.name}"

    rows, columns = read_inputs(stored, columns, options, texts, kept)
    if columns.weight_column:
        rows = rows.with_column(Role.WEIGHT, read_weights(cells(columns.weight_column), where))
    if columns.group_column:
        rows = rows.with_column(Role.GROUP, read_groups(cells(columns.group_column)))
    notes = table.report()
    if marks := pick_columns(table):
        notes += gaps_in_sample(cells(marks[0]))
        times = np.where(rows.picked, 1, times_drawn(cells(marks[0])))
        rows, indices = rows.take(np.repeat(np.arange(len(rows)), times)), indices.repeat(times)
    used: Any = set(itertools.compress(label_sets, np.bincount(indices)))
    if options.trained.codes or are_codes(set().union(*used)):
        columns = replace(columns, codes=True)
    corpus = Corpus(source_name(source).stem, [], rows, notes=notes, columns=columns)
    if options.keep_rows:
        records = zip(stored.numbers.tolist(), stored.records(), strict=True)
        corpus = replace(corpus, records=dict(records))
    names = columns.label_columns
    declared = names if names[1:] and not table.list_parts(names) else []
    return corpus.labelled(label_sets, indices, declared)


def read_class_folder(folder: Path, options: ReadingOptions) -> Corpus:
    """A folder with a subfolder, a mailbox or a RIS file for each class."""
    files = [] if class_folders(folder) else [path.name for path in class_files(folder)]
    if len(files) < 2 and not class_folders(folder):
        raise InputError(
            f"{folder} has neither a file named train, such as train.csv, nor a subfolder, a "
            "mailbox or a RIS file for each class."
        )
    notes = ["Each file is one class, named after it."] * bool(files)
    texts = dict(texts_in_folder(folder, options, notes, lambda n: "/" in n or n in files))
    names: list[Labels] = [(class_name(place),) for place in texts]
    label_sets, _ = resolve_names(names, options, f"The folder {folder.name}")
    rows = Rows.of(list(texts.values()), None, list(texts))
    return Corpus(source_name(folder).stem, [], rows, notes=notes).labelled(label_sets)
