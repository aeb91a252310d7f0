"""The one form that every source of labelled texts is read into."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from tfwpl.errors import InputError, listing
from tfwpl.readers.labels import key_for, usual_spellings
from tfwpl.readers.rows import LabelledRows, check_label_count
from tfwpl.rows import Place, Role, Rows, SourceColumns
from tfwpl.rows.fingerprints import Roles


@dataclass(frozen=True)
class Corpus:
    """Labelled texts as a source has them, before any label is chosen or any text held out."""

    name: str
    labels: list[str]
    train: Rows
    test: Rows | None = None
    default_labels: Sequence[str] | None = None
    notes: Sequence[str] = ()  # What the reader guessed or skipped.
    columns: SourceColumns = field(default_factory=SourceColumns)
    records: Mapping[Place, dict[str, Any]] | None = None  # A table's rows, if asked for.
    earlier: Roles | None = None  # The parts that texts had in the model's earlier versions.
    needs_folds: bool = False  # A floor needs more held-out rows than a validation share has.


def examples_of(rows: LabelledRows, column_of: Mapping[str, int], labels: int) -> Rows:
    """A label that has no column is dropped."""
    check_label_count(labels)
    distinct = {names: number for number, names in enumerate(dict.fromkeys(rows.label_sets))}
    columns = [sorted({column_of[name] for name in own if name in column_of}) for own in distinct]
    flat, ends = list(itertools.chain(*columns)), np.cumsum([0, *map(len, columns)])
    flags = sparse.csr_array((np.ones(len(flat), bool), flat, ends), (len(distinct), labels))
    numbers = np.fromiter(map(distinct.get, rows.label_sets), int, len(rows.texts))
    table = Rows.of(rows.texts, flags[numbers], rows.places, rows.features)
    return table.with_column(Role.WEIGHT, rows.weights).with_column(Role.GROUP, rows.groups)


def corpus_of(rows: LabelledRows) -> Corpus:
    """A corpus of labels as users write them, in which each has one spelling."""
    if not len(rows.texts):
        raise InputError(f"{rows.name} has no labelled texts. {' '.join(rows.notes)}")
    counts = Counter(rows.declared)
    for names, count in Counter(rows.label_sets).items():
        for name in names:
            counts[name] += count
    usual = usual_spellings(counts, bool(rows.columns and rows.columns.get("codes")))
    columns = {label: column for column, label in enumerate(sorted(set(usual.values())))}
    examples = examples_of(rows, {name: columns[usual[name]] for name in usual}, len(columns))
    read = rows.notes, SourceColumns.from_json(rows.columns), rows.records
    return Corpus(rows.name, list(columns), examples, None, None, *read)


def aligned(corpus: Corpus, examples: Rows, labels: Sequence[str]) -> Rows:
    """Some of a corpus's examples, with a column for each of `labels`, which it may lack."""
    key = key_for([*corpus.labels, *labels])
    column_of = {key(label): column for column, label in enumerate(corpus.labels)}
    return examples.with_labels([column_of.get(key(label), -1) for label in labels])


def foreign_labels(corpus: Corpus, known: Sequence[str]) -> list[str]:
    """A note on the corpus's labels that are not among `known`. Refuses if none of them is."""
    key = key_for([*corpus.labels, *known])
    keys = set(map(key, known))
    foreign = [label for label in corpus.labels if key(label) not in keys]
    if foreign and len(foreign) == len(corpus.labels):
        raise InputError(
            f"The labels of {corpus.name} ({listing(foreign)}) are not those of the training data "
            f"({listing(known)})."
        )
    message = f"Labels of {corpus.name} not in the training data count as negatives"
    return [f"{message}: {listing(foreign)}."] if foreign else []
