"""Reading: from whatever the user names to a `Corpus`."""

import difflib
import os
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.corpora import CORPORA
from tfwpl.data.split_files import read_parts, split_files
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.containers.folders import class_files, class_folders
from tfwpl.readers.containers.unpacking import Growth, archive_members
from tfwpl.readers.corpus import Corpus, aligned, foreign_labels
from tfwpl.readers.in_memory import is_frame, table_in_memory
from tfwpl.readers.labelled import read_class_folder, read_labelled_table
from tfwpl.readers.labels.from_lists import list_labels
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.table_files import explaining
from tfwpl.readers.unlabelled import read_rows
from tfwpl.readers.weights_and_groups import read_groups, read_weights
from tfwpl.rows import Role


def _with_test(corpus: Corpus, options: ReadingOptions, read: Callable[..., Corpus]) -> Corpus:
    """`read` takes the options by which the test source is read as `corpus` was."""
    options = replace(options, weight_column=None, group_column=None, time_column=None)
    options = replace(options, ignore_column=(), feature_column=())
    test = read(options.like(corpus.columns, corpus.labels))
    corpus = corpus.with_notes([*test.notes, *foreign_labels(test, corpus.labels)])
    return replace(corpus, test=aligned(test, test.test or test.train, corpus.labels))


def _read_split_files(files: dict[str, list[Path]], options: ReadingOptions) -> Corpus:
    corpus = read_parts(files["train"], options)
    others = listing([path.name for path in files["other"]])
    notes = [f"Read only the train and test files, not {others}."] if others else []
    try:
        if files["test"]:
            corpus = _with_test(corpus, options, partial(read_parts, files["test"]))
    except InputError as error:  # A competition's test file has no labels.
        note(str(error))  # It may quote a cell, which a model's card must not.
        notes.append(f"Warning: {files['test'][0].name} is not used: its labels cannot be read.")
    return corpus.with_notes(notes)


def _has_classes(folder: Path) -> bool:
    return bool(class_folders(folder) or class_files(folder)[1:])


def _read_archive(path: Path, options: ReadingOptions) -> Corpus | None:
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
            return replace(_read_folders(folder, options), name=path.stem)


def _read_folders(path: Path, options: ReadingOptions) -> Corpus:
    """Train and test files, one subfolder a class, or `train` and `test` subfolders of those."""
    if files := split_files(path):
        return replace(_read_split_files(files, options), name=path.resolve().name)
    parts = {folder.name.lower(): folder for folder in class_folders(path)}
    if "train" not in parts or not _has_classes(parts["train"]):
        return read_class_folder(path, options)
    corpus = read_class_folder(parts.pop("train"), options)
    if "test" in parts:
        corpus = _with_test(corpus, options, partial(read_class_folder, parts.pop("test")))
    unused = [f"Read only the train and test folders, not {listing(parts)}."] if parts else []
    return replace(corpus, name=path.resolve().name).with_notes(unused)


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


def read_source(source: Any, options: ReadingOptions, data_dir: StrPath | None = None) -> Corpus:
    corpus = _read_any(source, options, data_dir)
    lacks_weights = options.weight_column is not None and not corpus.columns.weight_column
    if lacks_weights or (options.group_column is not None and not corpus.columns.group_column):
        raise InputError(
            f"Only a table has a weight or group column, and {corpus.name} is not one. With texts "
            "in Python, give `sample_weight` or `groups`."
        )
    wanted = [*options.known_features, *filter(None, [options.time_column])]
    if (wanted or options.all_features) and not corpus.columns.all_columns:
        raise InputError(
            f"{corpus.name} has only texts and labels, and no columns such as "
            f"{listing(wanted) or '--all-features takes'}."
        )
    return corpus


def _read_in_python(given: Any, labels: Any, options: ReadingOptions) -> Corpus:
    rows, columns = read_rows(given, options)
    label_sets, declared = list_labels(labels, len(rows), options)
    if group := columns.group_column:
        table = table_in_memory(given)
        rows = rows.with_column(Role.GROUP, read_groups(table.cells(list(table.rows), group)))
    corpus = Corpus("texts", [], rows, default_labels=declared or None, columns=columns)
    return corpus.labelled(label_sets, declared=declared)


def _read_any(source: Any, options: ReadingOptions, data_dir: StrPath | None) -> Corpus:
    if isinstance(source, tuple) and len(source) == 2:
        return _read_in_python(*source, options)
    if is_frame(source):
        return read_labelled_table(source, options)
    if not isinstance(source, str | os.PathLike):
        raise InputError("Give a corpus's name, a path, a DataFrame, or texts with their labels.")
    if isinstance(source, str) and source in CORPORA:
        return CORPORA[source](data_dir)
    path = Path(source)
    if path.is_dir():
        return _read_folders(path, options)
    if not path.exists():
        nearest = difflib.get_close_matches(str(source), list(CORPORA), n=1)
        hint = (
            f"Did you mean {nearest[0]!r}?" if nearest else f"The corpora are {listing(CORPORA)}."
        )
        raise InputError(f"There is no file or folder {os.fspath(source)}. {hint}")
    return _read_archive(path, options) or read_labelled_table(path, options)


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
            `sheet`, `minus_one`, `weight_column`, `group_column`, `time_column`, `feature_column`,
            `all_features`, `ignore_column` and `column_type`, as on the command line.
    """
    options = ReadingOptions(**reading)
    corpus = read_source(source, options, data_dir)
    if test is None:
        return corpus
    return _with_test(corpus, options, partial(read_source, test, data_dir=data_dir))
