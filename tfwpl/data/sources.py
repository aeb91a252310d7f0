"""From whatever the user names to a `Corpus`."""

import difflib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.data.corpus import Corpus, aligned, corpus_of, foreign_labels
from tfwpl.data.demo import read_demo
from tfwpl.data.folders import class_folders, read_folder
from tfwpl.data.headers import cell_text
from tfwpl.data.labelled_tables import read_labelled_table
from tfwpl.data.newsgroups import read_newsgroups
from tfwpl.data.reuters import read_reuters
from tfwpl.data.tables import Layout
from tfwpl.downloads import download
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.metrics.arrays import read_targets

CORPORA = ("demo", "20newsgroups", "20newsgroups-stripped", "reuters", "reuters-paper")


def _read_named(name: str, data_dir: StrPath | None) -> Corpus:
    if name == "demo":
        return read_demo()
    if name.startswith("reuters"):
        path = download("reuters", data_dir=data_dir)
        return read_reuters(path, first_topic_only=name == "reuters-paper")
    path = download("20newsgroups", data_dir=data_dir)
    return replace(read_newsgroups(path, strip=name.endswith("stripped")), name=name)


def as_texts(texts: Iterable[Any]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("Expected a list of texts, and received one string. Put it in a list.")
    texts = list(texts)
    for place, text in enumerate(texts):
        if not isinstance(text, str | bytes):
            raise InputError(f"Text {place} is not a string. Received: {text!r:.60}")
    return list(map(cell_text, texts))


def _read_pairs(texts: Iterable[Any], labels: Any) -> Corpus:
    """Labels are one a text, a collection for each text, or a 0/1 matrix."""
    texts, declared = as_texts(texts), []
    if len(texts) != len(labels):
        raise InputError(f"There are {len(texts):,} texts and {len(labels):,} labels.")
    if (
        getattr(labels, "ndim", 1) == 2
        and labels.shape[1] > 1
        and np.asarray(labels).dtype.kind in "biuf"
    ):
        declared = [str(name) for name in getattr(labels, "columns", range(labels.shape[1]))]
        labels = [[declared[n] for n in np.flatnonzero(row)] for row in read_targets(labels)]
    elif hasattr(labels, "columns"):
        labels = np.asarray(labels)

    many = list | tuple | set | frozenset | np.ndarray
    sets = [
        [
            name
            for name in map(cell_text, each if isinstance(each, many) else [each])
            if name.strip()
        ]
        for each in labels
    ]
    multi_label = any(isinstance(each, many) for each in labels)
    kept = [row for row, names in enumerate(sets) if names or multi_label]
    notes = [f"Skipped {len(texts) - len(kept):,} text(s) with no label."] * (
        len(kept) < len(texts)
    )
    corpus = corpus_of(
        "texts", [texts[row] for row in kept], [sets[row] for row in kept], declared, notes=notes
    )
    return replace(corpus, default_labels=declared or None)


def _with_test(corpus: Corpus, test: Corpus) -> Corpus:
    notes = [*corpus.notes, *test.notes, *foreign_labels(test, corpus.labels)]
    return replace(corpus, test=aligned(test, test.test or test.train, corpus.labels), notes=notes)


def read_source(source: Any, layout: Layout, data_dir: StrPath | None = None) -> Corpus:
    if isinstance(source, tuple) and len(source) == 2:
        return _read_pairs(*source)
    if not isinstance(source, str | os.PathLike):
        raise InputError("Give a corpus's name, a path, or texts together with their labels.")
    if source in CORPORA:
        return _read_named(str(source), data_dir)
    path = Path(source)
    if path.is_dir():
        if [folder.name for folder in class_folders(path)] == ["test", "train"] and class_folders(
            path / "train"
        ):
            halves = (read_folder(path / half, layout.encoding) for half in ("train", "test"))
            return replace(_with_test(*halves), name=path.resolve().name)
        return read_folder(path, layout.encoding)
    if not path.exists():
        nearest = difflib.get_close_matches(str(source), CORPORA, n=1)
        hint = (
            f"Did you mean {nearest[0]!r}?" if nearest else f"The corpora are {listing(CORPORA)}."
        )
        raise InputError(f"There is no file or folder {source}. {hint}")
    return read_labelled_table(path, layout)


def read_alike(
    source: Any, layout: Layout, columns: dict[str, Any] | None, data_dir: StrPath | None
) -> Corpus:
    """Read a source with the training file's `columns`, where `layout` does not say otherwise."""
    inherited = {k: v for k, v in (columns or {}).items() if getattr(layout, k) in (None, (), [])}
    # Columns that were known only by their place may be elsewhere in a file with a header.
    named = {
        key: value
        for key, value in inherited.items()
        if not (isinstance(value, list) and all(name.isdecimal() for name in value))
    }
    try:
        return read_source(source, layout._replace(**named), data_dir)
    except InputError:
        if named == inherited:
            raise
    return read_source(source, layout._replace(**inherited), data_dir)


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [str(name) for name in ([names] if isinstance(names, str | int) else names or ())]


def make_layout(
    *,
    text_column: str | Sequence[str] | None = None,
    label_column: str | Sequence[str] | None = None,
    label_separator: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Layout:
    return Layout(
        _names(text_column), _names(label_column), label_separator, header, encoding, sheet
    )


READING_OPTIONS = ("text_column", "label_column", "label_separator", "header", "encoding", "sheet")


def load_corpus(
    source: Any, *, test: Any = None, data_dir: StrPath | None = None, **reading: Any
) -> Corpus:
    """Read labelled texts.

    Args:
        source: "demo", "20newsgroups", "20newsgroups-stripped", "reuters", "reuters-paper", a
            file, a folder with one subfolder a class, or `(texts, labels)`.
        test: A second source, to test on.
        data_dir: Where to look for a corpus first, and to download it to.
        **reading: `text_column`, `label_column`, `label_separator`, `header`, `encoding` and
            `sheet`, as on the command line.
    """
    layout = make_layout(**reading)
    corpus = read_source(source, layout, data_dir)
    if test is None:
        return corpus
    return _with_test(corpus, read_alike(test, layout, corpus.columns, data_dir))
