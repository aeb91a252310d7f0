"""The one form that every source of labelled texts is read into."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tfwpl.data.labels import label_key, usual_spellings
from tfwpl.errors import InputError, listing

MAX_LABELS = 2_000


@dataclass(frozen=True)
class Examples:
    """Texts, and a boolean `(texts, labels)` matrix of the labels that each one has."""

    texts: list[str]
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, texts=[self.texts[row] for row in rows], targets=self.targets[rows])

    def columns(self, columns: Sequence[int]) -> Self:
        return replace(self, targets=self.targets[:, list(columns)])

    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.packbits(self.targets.ravel()).tobytes())
        for text in self.texts:
            digest.update(json.dumps(text).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class Corpus:
    """Labelled texts as a source has them, before any label is chosen or any text held out."""

    name: str
    labels: list[str]
    train: Examples
    test: Examples | None = None
    default_labels: Sequence[str] | None = None
    notes: Sequence[str] = ()  # What the reader guessed or skipped.
    columns: dict[str, Any] | None = None  # How a table was read, to read others alike.


def label_examples(
    texts: list[str], label_sets: Sequence[Collection[str]], labels: Sequence[str]
) -> Examples:
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"There are {len(labels):,} different labels; the limit is {MAX_LABELS:,}. "
            "Is the label column the right one?"
        )
    column_of = {label: column for column, label in enumerate(labels)}
    targets = np.zeros((len(texts), len(labels)), bool)
    for row, names in enumerate(label_sets):
        for name in names:
            if name in column_of:
                targets[row, column_of[name]] = True
    return Examples(texts, targets)


def corpus_of(
    name: str,
    texts: list[str],
    label_sets: Sequence[Collection[str]],
    declared: Sequence[str] = (),
    **details: Any,
) -> Corpus:
    """A corpus of labels as users write them. `declared` labels exist even if no text has them."""
    if not texts:
        raise InputError(f"{name} has no labelled texts. {' '.join(details.get('notes', ()))}")
    usual = usual_spellings([*declared, *(label for labels in label_sets for label in labels)])
    labels = sorted(set(usual.values()))
    spelt = [[usual[label] for label in labels] for labels in label_sets]
    return Corpus(name, labels, label_examples(texts, spelt, labels), **details)


def aligned(corpus: Corpus, examples: Examples, labels: Sequence[str]) -> Examples:
    """Some of a corpus's examples, with a column for each of `labels`, which it may lack."""
    column_of = {label_key(label): column for column, label in enumerate(corpus.labels)}
    targets = np.zeros((len(examples), len(labels)), bool)
    for place, label in enumerate(labels):
        if (column := column_of.get(label_key(label))) is not None:
            targets[:, place] = examples.targets[:, column]
    return Examples(examples.texts, targets)


def foreign_labels(corpus: Corpus, known: Sequence[str]) -> list[str]:
    """A note on the corpus's labels that are not among `known`. Refuses if none of them is."""
    keys = set(map(label_key, known))
    foreign = [label for label in corpus.labels if label_key(label) not in keys]
    if foreign and len(foreign) == len(corpus.labels):
        raise InputError(
            f"The labels of {corpus.name} ({listing(foreign)}) are not those of the training data "
            f"({listing(known)})."
        )
    message = f"Labels of {corpus.name} not in the training data count as negatives"
    return [f"{message}: {listing(foreign)}."] if foreign else []
