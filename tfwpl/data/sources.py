"""Reading: from whatever the user names to a `Corpus`."""

import difflib
import os
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.corpora import CORPORA
from tfwpl.data.corpus import Corpus, aligned, corpus_of, examples_of, foreign_labels
from tfwpl.data.split_files import check_parts, joined, split_files
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.columns import extra_columns
from tfwpl.readers.extras import read_groups, read_weights
from tfwpl.readers.folders import class_files, class_folders, read_folder
from tfwpl.readers.in_memory import is_frame, table_in_memory
from tfwpl.readers.labelled_tables import read_labelled_table
from tfwpl.readers.lists import read_lists
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.table_files import archive_members, explaining
from tfwpl.readers.unlabelled import read_rows
from tfwpl.readers.unpacking import Growth
from tfwpl.rows import Role


def _read_built_in(name: str, data_dir: StrPath | None) -> Corpus:
    train, test, default_labels = CORPORA[name](data_dir)
    labels = list(train.declared)
    columns = {label: column for column, label in enumerate(labels)}, len(labels)
    halves = examples_of(train, *columns), None if test is None else examples_of(test, *columns)
    return Corpus(name, labels, *halves, default_labels, train.notes)


def _with_test(corpus: Corpus, test: Corpus) -> Corpus:
    notes = [*corpus.notes, *test.notes, *foreign_labels(test, corpus.labels)]
    return replace(corpus, test=aligned(test, test.test or test.train, corpus.labels), notes=notes)


def _for_test(layout: ReadingOptions, corpus: Corpus) -> ReadingOptions:
    return replace(layout, weight_column=None, group_column=None).like(
        corpus.columns, corpus.labels
    )


def _read_split_files(files: dict[str, list[Path]], layout: ReadingOptions) -> Corpus:
    def read(part: str, layout: ReadingOptions) -> Corpus:
        check_parts(files[part])
        return joined([corpus_of(read_labelled_table(path, layout)) for path in files[part]])

    corpus = read("train", layout)
    others = listing([path.name for path in files["other"]])
    notes = [f"Read only the train and test files, not {others}."] if others else []
    try:
        corpus = (
            _with_test(corpus, read("test", _for_test(layout, corpus))) if files["test"] else corpus
        )
    except InputError as error:  # A competition's test file has no labels.
        note(str(error))  # It may quote a cell, which a model's card must not.
        notes.append(f"Warning: {files['test'][0].name} is not used: its labels cannot be read.")
    return replace(corpus, notes=[*corpus.notes, *notes])


def _has_classes(folder: Path) -> bool:
    return bool(class_folders(folder) or class_files(folder)[1:])


def _read_archive(path: Path, layout: ReadingOptions) -> Corpus | None:
    """A zip of several files, as the folder that it unpacks to. None for any other file."""
    with explaining(path.name):
        if not (path.is_file() and zipfile.is_zipfile(path)):
            return None
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as temporary:
            if len(members := archive_members(archive) or ()) < 2:
                return None
            Growth(path.name, path.stat().st_size).add_archive(archive)
            archive.extractall(folder := Path(temporary, path.stem), members)
            while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
                folder = inside[0]
            if not (_has_classes(folder) or split_files(folder)):
                return None
            return replace(_read_folders(folder, layout), name=path.stem)


def _read_folders(path: Path, layout: ReadingOptions) -> Corpus:
    """Train and test files, one subfolder a class, or `train` and `test` subfolders of those."""
    if files := split_files(path):
        return replace(_read_split_files(files, layout), name=path.resolve().name)
    parts = {folder.name.lower(): folder for folder in class_folders(path)}
    if "train" not in parts or not _has_classes(parts["train"]):
        return corpus_of(read_folder(path, layout))
    corpus = corpus_of(read_folder(parts.pop("train"), layout))
    if "test" in parts:
        test = read_folder(parts.pop("test"), _for_test(layout, corpus))
        corpus = _with_test(corpus, corpus_of(test))
    unused = [f"Read only the train and test folders, not {listing(parts)}."] if parts else []
    return replace(corpus, name=path.resolve().name, notes=[*corpus.notes, *unused])


def with_extras(corpus: Corpus, count: int, sample_weight: Any, groups: Any) -> Corpus:
    """A corpus that was read from `count` texts in Python, with a weight or a group for each."""
    rows, examples = np.array(corpus.train.places, int) - 1, corpus.train

    def cells(name: str, values: Any) -> list[Any]:
        values = np.asarray(values, object)
        if values.shape != (count,):
            raise InputError(f"`{name}` must have one entry for each of the {count:,} texts.")
        return list(values[rows])

    if sample_weight is not None:
        own = cells("sample_weight", sample_weight)
        weights = read_weights(own, lambda n: f"sample_weight[{rows[n]}]")
        examples = examples.with_column(Role.WEIGHT, weights)
    if groups is not None:
        examples = examples.with_column(Role.GROUP, read_groups(cells("groups", groups)))
    return replace(corpus, train=examples)


def read_source(source: Any, layout: ReadingOptions, data_dir: StrPath | None = None) -> Corpus:
    corpus = _read_any(source, layout, data_dir)
    is_table = bool(corpus.columns.label_columns)
    if not is_table and (layout.weight_column, layout.group_column) != (None, None):
        raise InputError(
            f"Only a table has a weight or group column, and {corpus.name} is not one. With texts "
            "in Python, give `sample_weight` or `groups`."
        )
    return corpus


def _read_in_python(given: Any, labels: Any, layout: ReadingOptions) -> Corpus:
    inputs, columns = read_rows(given, layout)
    rows = read_lists(inputs.text_view, labels, layout)
    rows = rows._replace(features=inputs.take(np.array(rows.places, int) - 1).features)
    corpus = replace(corpus_of(rows), default_labels=rows.declared or None, columns=columns)
    if is_frame(given) and (
        group := extra_columns(table := table_in_memory(given), layout).get("group")
    ):
        corpus = with_extras(corpus, len(given), None, table.cells(list(table.rows), group))
    return corpus


def _read_any(source: Any, layout: ReadingOptions, data_dir: StrPath | None) -> Corpus:
    if isinstance(source, tuple) and len(source) == 2:
        return _read_in_python(*source, layout)
    if is_frame(source):
        return corpus_of(read_labelled_table(source, layout))
    if not isinstance(source, str | os.PathLike):
        raise InputError("Give a corpus's name, a path, a DataFrame, or texts with their labels.")
    if isinstance(source, str) and source in CORPORA:
        return _read_built_in(str(source), data_dir)
    path = Path(source)
    if path.is_dir():
        return _read_folders(path, layout)
    if not path.exists():
        nearest = difflib.get_close_matches(str(source), list(CORPORA), n=1)
        hint = (
            f"Did you mean {nearest[0]!r}?" if nearest else f"The corpora are {listing(CORPORA)}."
        )
        raise InputError(f"There is no file or folder {source}. {hint}")
    return _read_archive(path, layout) or corpus_of(read_labelled_table(path, layout))


def load_corpus(
    source: Any, *, test: Any = None, data_dir: StrPath | None = None, **reading: Any
) -> Corpus:
    """Read labelled texts.

    Args:
        source: "demo", "20newsgroups", "20newsgroups-stripped", "reuters", "reuters-paper", a
            file, a folder with one subfolder a class, a DataFrame, or `(texts, labels)`.
        test: A second source, to test on.
        data_dir: Where to look for a corpus first, and to download it to.
        **reading: `text_column`, `label_column`, `label_separator`, `header`, `encoding`,
            `sheet`, `minus_one`, `weight_column` and `group_column`, as on the command line.
    """
    layout = ReadingOptions(**reading)
    corpus = read_source(source, layout, data_dir)
    if test is None:
        return corpus
    return _with_test(corpus, read_source(test, _for_test(layout, corpus), data_dir))
