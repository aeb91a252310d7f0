"""The one form that every source of labelled texts is read into."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tfwpl.errors import InputError, listing
from tfwpl.readers.annotations import Labels, Unlabelled
from tfwpl.readers.labels.spelling import check_label_count, key_for, usual_spellings
from tfwpl.rows import Place, Rows, SourceColumns
from tfwpl.rows.fingerprints import Roles


def flag_matrix(label_sets: Sequence[Any], column_of: Mapping[str, int]) -> sparse.csr_array:
    """A row for each set of names. A name that has no column is dropped."""
    columns = [sorted({column_of[name] for name in own if name in column_of}) for own in label_sets]
    flat, ends = list(itertools.chain(*columns)), np.cumsum([0, *map(len, columns)])
    shape = len(columns), len(set(column_of.values()))
    return sparse.csr_array((np.ones(len(flat), bool), flat, ends), shape)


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

    def with_notes(self, notes: Sequence[str]) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def labelled(
        self, label_sets: Sequence[Labels], indices: Any = slice(None), declared: Sequence[str] = ()
    ) -> Self:
        """With labels for the training rows, each in its usual spelling. Unlabelled rows go.

        `label_sets[indices]` has one for each row. Labels are `declared` even if no row has them.
        """
        distinct: dict[Labels, int] = {}
        found = np.fromiter((distinct.setdefault(own, len(distinct)) for own in label_sets), int)
        indices, counts, notes = found[indices], Counter(declared), []
        sets: list[tuple[str, ...]] = []
        for own, count in zip(distinct, np.bincount(indices, None, len(distinct)), strict=True):
            sets.append(own if count and isinstance(own, tuple) else ())
            for name in sets[-1]:
                counts[name] += count
            if count and isinstance(own, Unlabelled):
                notes.append(f"Skipped {count:,} text(s) with {own.reason}.")
        kept = np.flatnonzero(np.array([isinstance(own, tuple) for own in distinct])[indices])
        if not len(kept):
            raise InputError(
                f"{self.name} has no labelled texts. {' '.join([*self.notes, *notes])}"
            )
        usual = usual_spellings(counts, bool(self.columns.codes))
        check_label_count(len(labels := sorted(set(usual.values()))))
        flags = flag_matrix(sets, {name: labels.index(usual[name]) for name in usual})
        train = self.train.take(kept).with_flags(flags[indices[kept]])
        return replace(self, labels=labels, train=train).with_notes(notes)


def aligned(corpus: Corpus, rows: Rows, labels: Sequence[str]) -> Rows:
    """Some of a corpus's rows, with a column for each of `labels`, which it may lack."""
    key = key_for([*corpus.labels, *labels])
    column_of = {key(label): column for column, label in enumerate(corpus.labels)}
    return rows.with_labels([column_of.get(key(label), -1) for label in labels])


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
