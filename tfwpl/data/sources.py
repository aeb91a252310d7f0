"""From whatever the user names to a `Corpus`."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.data.corpus import Corpus, aligned, corpus_of, foreign_labels
from tfwpl.data.demo import read_demo
from tfwpl.data.folders import class_folders, read_folder
from tfwpl.data.headers import cell_text
from tfwpl.data.labelled_tables import read_labelled_table
from tfwpl.data.labels import flags_as_positions
from tfwpl.data.newsgroups import read_newsgroups
from tfwpl.data.reuters import read_reuters
from tfwpl.data.tables import Layout
from tfwpl.downloads import download
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath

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
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise InputError("Expected a list of texts, and received a table. Pass its text column.")
    texts = list(texts)
    for place, text in enumerate(texts):
        if not isinstance(text, str | bytes):
            raise InputError(f"Text {place} is not a string. Received: {text!r:.60}")
    return list(map(cell_text, texts))


def _read_pairs(texts: Iterable[Any], labels: Any) -> Corpus:
    """Labels are one a text, a collection for each text, or a 0/1 matrix."""
    texts, names = as_texts(texts), getattr(labels, "columns", None)
    rows = np.asarray(labels).tolist() if hasattr(labels, "shape") else list(labels)
    rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]
    if len(texts) != len(rows):
        raise InputError(f"There are {len(texts):,} texts and {len(rows):,} labels.")
    declared = []
    if getattr(labels, "shape", ())[1:] == (1,):
        rows = [label for (label,) in rows]
    elif positions := flags_as_positions(rows):
        declared = [str(name) for name in (range(len(rows[0])) if names is None else names)]
        rows = [[declared[place] for place in row] for row in positions]

    many = list | tuple | set | frozenset
    multi_label = any(isinstance(row, many) for row in rows)
    sets = [
        list(filter(str.strip, map(cell_text, row if isinstance(row, many) else [row])))
        for row in rows
    ]
    kept = [row for row, own in enumerate(sets) if own or multi_label]
    notes = (
        [f"Skipped {len(texts) - len(kept):,} text(s) with no label."]
        if len(kept) < len(texts)
        else []
    )
    corpus = corpus_of(
        "texts", [texts[n] for n in kept], [sets[n] for n in kept], declared, notes=notes
    )
    return replace(corpus, default_labels=declared or None)


def _with_test(corpus: Corpus, test: Corpus) -> Corpus:
    notes = [*corpus.notes, *test.notes, *foreign_labels(test, corpus.labels)]
    return replace(corpus, test=aligned(test, test.test or test.train, corpus.labels), notes=notes)


def _read_folders(path: Path, encoding: str | None) -> Corpus:
    """One subfolder a class, or `train` and `test` subfolders that each have those."""
    parts = {folder.name.lower(): folder for folder in class_folders(path)}
    if "train" not in parts or not class_folders(parts["train"]):
        return read_folder(path, encoding)
    corpus = read_folder(parts.pop("train"), encoding)
    if "test" in parts:
        corpus = _with_test(corpus, read_folder(parts.pop("test"), encoding))
    unused = [f"Read only the train and test folders, not {listing(parts)}."] if parts else []
    return replace(corpus, name=path.resolve().name, notes=[*corpus.notes, *unused])


def read_source(source: Any, layout: Layout, data_dir: StrPath | None = None) -> Corpus:
    if isinstance(source, tuple) and len(source) == 2:
        return _read_pairs(*source)
    if not isinstance(source, str | os.PathLike):
        raise InputError("Give a corpus's name, a path, or texts together with their labels.")
    if source in CORPORA:
        return _read_named(str(source), data_dir)
    path = Path(source)
    if path.is_dir():
        return _read_folders(path, layout.encoding)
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
    if columns:
        # A column that was known only by its place may be elsewhere in a file with a header.
        texts, labels = (
            [name for name in columns[kind] if not name.isdecimal()]
            for kind in ("text_columns", "label_columns")
        )
        separator = layout.label_separator
        layout = layout._replace(
            text_columns=layout.text_columns or texts,
            label_columns=layout.label_columns or labels,
            label_separator=columns["label_separator"] if separator is None else separator,
            like=columns,
        )
    return read_source(source, layout, data_dir)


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
