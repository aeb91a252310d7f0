"""The one form that every source of labelled texts is read into."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from tfwpl.data.fingerprints import Roles, text_keys
from tfwpl.errors import InputError, listing
from tfwpl.readers.labels import key_for, usual_spellings
from tfwpl.readers.rows import LabelledRows, Place, check_label_count
from tfwpl.readers.spools import MappedTexts

_ROWS_A_DIGEST = 8 * 1024  # Whole bytes, once their flags are packed.
_EXTRAS = ("weights", "groups", "families")


@dataclass(frozen=True)
class Examples:
    """Texts, and a sparse `(texts, labels)` matrix of the labels that each one has."""

    texts: Any  # A list; or, in `train` on a large file, `MappedTexts`.
    flags: sparse.csr_array
    places: Sequence[Place] = ()  # Where each text is in its source.
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # Names; "" is no group.
    _keys: list[np.ndarray] = field(default_factory=list, repr=False, compare=False)
    families: np.ndarray | None = None  # A number a row, which near copies share.

    def __post_init__(self) -> None:
        object.__setattr__(self, "flags", sparse.csr_array(self.flags, dtype=bool))
        if len(self.places) != len(self.texts):
            object.__setattr__(self, "places", range(1, len(self.texts) + 1))

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def targets(self) -> np.ndarray:
        """The same as a boolean array. Training asks it of held-out rows, and not of the rest."""
        return self.flags.toarray()

    @property
    def positives(self) -> np.ndarray:
        """For each label."""
        return np.bincount(self.flags.indices, minlength=self.flags.shape[1])

    @property
    def has_one_label_each(self) -> bool:
        return bool((np.diff(self.flags.indptr) == 1).all())

    @property
    def keys(self) -> np.ndarray:
        """The texts' fingerprints. They are worked out once, and go with the rows."""
        if not self._keys:
            self._keys.append(text_keys(self.texts))
        return self._keys[0]

    def take(self, rows: np.ndarray) -> Self:
        rows, is_mapped = np.asarray(rows, int), isinstance(self.texts, MappedTexts)
        texts = self.texts.take(rows) if is_mapped else [self.texts[row] for row in rows]
        extras = (getattr(self, name) for name in _EXTRAS)
        weights, groups, families = (None if each is None else each[rows] for each in extras)
        places, keys = [self.places[row] for row in rows], [each[rows] for each in self._keys]
        return type(self)(texts, self.flags[rows], places, weights, groups, keys, families)

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, name), getattr(other, name)) for name in _EXTRAS)
        weights, groups, families = (None if v[0] is None else np.concatenate(v) for v in pairs)
        flags, places = sparse.vstack([self.flags, other.flags]), [*self.places, *other.places]
        keys = list(map(np.append, self._keys, other._keys))
        return type(self)(self.texts + other.texts, flags, places, weights, groups, keys, families)

    @property
    def loss_weights(self) -> np.ndarray:
        """With a mean of 1, so that their unit does not matter."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    def columns(self, columns: Sequence[int]) -> Self:
        """-1 is a label that no text has."""
        blank = sparse.csr_array((len(self), 1), dtype=bool)
        return replace(
            self, flags=sparse.hstack([self.flags, blank], "csr")[:, np.array(columns, int)]
        )

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for start in range(0, len(self), _ROWS_A_DIGEST):
            digest.update(np.packbits(self.flags[start : start + _ROWS_A_DIGEST].toarray()).data)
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
    columns: Mapping[str, Any] | None = None  # How a table was read, for `ReadingOptions.like`.
    records: Mapping[Place, dict[str, Any]] | None = None  # A table's rows, if asked for.
    earlier: Roles | None = None  # The parts that texts had in the model's earlier versions.
    needs_folds: bool = False  # A floor needs more held-out rows than a validation share has.


def examples_of(rows: LabelledRows, column_of: Mapping[str, int], labels: int) -> Examples:
    """A label that has no column is dropped."""
    check_label_count(labels)
    distinct = {names: number for number, names in enumerate(dict.fromkeys(rows.label_sets))}
    columns = [sorted({column_of[name] for name in own if name in column_of}) for own in distinct]
    flat, ends = list(itertools.chain(*columns)), np.cumsum([0, *map(len, columns)])
    flags = sparse.csr_array((np.ones(len(flat), bool), flat, ends), (len(distinct), labels))
    numbers = np.fromiter(map(distinct.get, rows.label_sets), int, len(rows.texts))
    return Examples(rows.texts, flags[numbers], rows.places, rows.weights, rows.groups)


def corpus_of(rows: LabelledRows) -> Corpus:
    """A corpus of labels as users write them, in which each has one spelling."""
    if not rows.texts:
        raise InputError(f"{rows.name} has no labelled texts. {' '.join(rows.notes)}")
    counts = Counter(rows.declared)
    for names, count in Counter(rows.label_sets).items():
        for name in names:
            counts[name] += count
    usual = usual_spellings(counts, bool(rows.columns and rows.columns.get("codes")))
    columns = {label: column for column, label in enumerate(sorted(set(usual.values())))}
    examples = examples_of(rows, {name: columns[usual[name]] for name in usual}, len(columns))
    read = rows.notes, rows.columns, rows.records
    return Corpus(rows.name, list(columns), examples, None, None, *read)


def aligned(corpus: Corpus, examples: Examples, labels: Sequence[str]) -> Examples:
    """Some of a corpus's examples, with a column for each of `labels`, which it may lack."""
    key = key_for([*corpus.labels, *labels])
    column_of = {key(label): column for column, label in enumerate(corpus.labels)}
    return examples.columns([column_of.get(key(label), -1) for label in labels])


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
