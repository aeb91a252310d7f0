"""Choosing labels, and holding texts out for validation and testing."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tfwpl.data.corpus import Corpus, Examples
from tfwpl.errors import InputError, listing, unknown
from tfwpl.readers.labels import label_key

VALIDATION_SHARE = 0.15
TEST_SHARE = 0.2
FEWEST_TEXTS = 5  # Of each class: three to train on, one to validate and one to test.


@dataclass(frozen=True)
class Splits:
    """A corpus ready for training. The targets have one column for each of `labels`."""

    labels: list[str]
    train: Examples
    validation: Examples
    test: Examples
    exclusive: bool  # Every text has exactly one of the labels.
    other_label: str | None  # Of two classes, the one that is not the output.
    notes: list[str]
    corpus: Corpus = field(repr=False)
    chosen: list[str]  # `labels`, if the user picked them.

    def fingerprint(self) -> str:
        parts = [part.fingerprint() for part in (self.train, self.validation, self.test)]
        return hashlib.sha256(repr((self.labels, parts)).encode()).hexdigest()

    def only(self, columns: Sequence[int]) -> Self:
        """The same rows, for some of the labels."""
        parts = {
            name: getattr(self, name).columns(columns) for name in ("train", "validation", "test")
        }
        exclusive = self.exclusive and len(columns) == len(self.labels)
        return replace(self, labels=[self.labels[n] for n in columns], exclusive=exclusive, **parts)

    def describe(self) -> dict[str, Any]:
        """Where the rows came from, for a model's card."""
        parts = {"training": self.train, "validation": self.validation, "test": self.test}
        return {
            "source": self.corpus.name,
            "fingerprint": self.fingerprint(),
            "source_fingerprint": self.corpus.train.fingerprint(),
            "sizes": {name: len(part) for name, part in parts.items()},
            "labels": self.corpus.labels,
            "positive": self.chosen,
            "columns": self.corpus.columns,
        }


def _text_key(text: str) -> bytes:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return hashlib.sha1(plain.encode(errors="replace"), usedforsecurity=False).digest()


def _grouped(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct texts, ignoring case and spacing, and pool the labels of each."""
    numbers: dict[bytes, int] = {}
    groups = np.array([numbers.setdefault(_text_key(t), len(numbers)) for t in examples.texts], int)
    targets = np.zeros((len(numbers), examples.targets.shape[1]), bool)
    rows, columns = np.nonzero(examples.targets)
    targets[groups[rows], columns] = True
    return groups, targets


def hold_out(examples: Examples, share: float, seed: int) -> tuple[Examples, Examples]:
    """Split into the rest and a stratified share. Identical texts stay together.

    Labels take their share in turn, rarest first, which also stratifies multi-label data.
    """
    groups, targets = _grouped(examples)
    order = np.random.default_rng(seed).permutation(len(targets))
    targets = targets[order]
    strata = np.vstack([targets.T, ~targets.any(axis=1)])
    held, placed = np.zeros((2, len(targets)), bool)
    for stratum in np.argsort(strata.sum(axis=1), kind="stable"):
        members = strata[stratum]
        quota = max(round(share * members.sum()), int(members.sum() > 1)) - held[members].sum()
        held[np.flatnonzero(members & ~placed)[: max(quota, 0)]] = True
        placed |= members
    is_held = held[np.argsort(order)][groups]
    return examples.take(np.flatnonzero(~is_held)), examples.take(np.flatnonzero(is_held))


def _named_columns(corpus: Corpus, names: Sequence[str]) -> list[int]:
    column_of = {label_key(label): column for column, label in enumerate(corpus.labels)}
    for name in names:
        if label_key(name) not in column_of:
            raise unknown("label", name, corpus.labels)
    columns = [column_of[label_key(name)] for name in names]
    if len(set(columns)) < len(columns):
        raise InputError(f"A positive label is given twice: {listing(names)}.")
    return columns


def _one_each(targets: np.ndarray) -> bool:
    return bool((targets.sum(axis=1) == 1).all())


def _too_rare(corpus: Corpus, columns: list[int], targets: np.ndarray) -> dict[int, str]:
    """Why each label that cannot be split cannot."""
    reasons = {}
    for column in columns:
        label, positives = corpus.labels[column], int(targets[:, column].sum())
        if positives == len(targets):
            reasons[column] = f"every text has the label {label!r}, so there is only one class"
        elif min(positives, len(targets) - positives) < FEWEST_TEXTS:
            reasons[column] = (
                f"{label!r} has too few examples to split: {positives:,} distinct texts have it "
                f"and {len(targets) - positives:,} do not, and {FEWEST_TEXTS} of each are needed"
            )
    return reasons


def split_corpus(corpus: Corpus, *, positive: Sequence[str] | None = None, seed: int = 0) -> Splits:
    """Choose the outputs, and hold out validation texts, and test texts if there are none.

    Each of `positive` is one output, in order. Without it every label is, in sorted order, except
    that of two classes only the rarer is. A label too rare to split is left out with a note,
    unless it was asked for.
    """
    if positive is None or isinstance(positive, str) or not isinstance(positive, Iterable):
        positive = [] if positive is None else [positive]
    positive = [str(name) for name in positive]
    counts = corpus.train.targets.sum(axis=0)
    two_classes = len(corpus.labels) == 2 and _one_each(corpus.train.targets)
    if positive or corpus.default_labels:
        columns = _named_columns(corpus, positive or corpus.default_labels or ())
    else:
        columns = [int(counts[1] <= counts[0])] if two_classes else list(range(len(counts)))
    if not columns:
        raise InputError(f"No text in {corpus.name} has a label.")

    notes = list(corpus.notes)
    reasons = _too_rare(corpus, columns, _grouped(corpus.train)[1])
    usable = [column for column in columns if column not in reasons]

    rest, test = corpus.train.columns(usable), corpus.test
    if test is None:
        rest, test = hold_out(rest, TEST_SHARE, seed)
    else:
        test = test.columns(usable)
        seen = set(map(_text_key, rest.texts))
        if shared := sum(_text_key(text) in seen for text in test.texts):
            notes.append(f"{shared:,} of the {len(test):,} test texts are also training texts.")
    train, validation = hold_out(rest, VALIDATION_SHARE, seed)

    for part in (train, validation):
        for place in np.flatnonzero(part.targets.all(axis=0) | ~part.targets.any(axis=0)):
            label = corpus.labels[usable[place]]
            reasons[usable[place]] = f"{label!r} has too few examples to split beside the others"
    kept = [place for place, column in enumerate(usable) if column not in reasons]
    if reasons and (positive or not kept):
        raise InputError(f"Cannot train on {corpus.name}: {next(iter(reasons.values()))}.")
    if reasons:
        left_out = [f"{corpus.labels[column]} ({counts[column]})" for column in reasons]
        notes.append(
            f"Left out, for having under {FEWEST_TEXTS} distinct texts with or without the "
            f"label: {listing(left_out, 100)}."
        )

    # Classes stay exclusive when a few rare ones are left out, but not when the user picks some.
    exclusive = len(kept) > 1 and _one_each(corpus.train.targets[:, columns])
    other_label = corpus.labels[1 - columns[0]] if two_classes and len(columns) == 1 else None
    labels = [corpus.labels[usable[place]] for place in kept]
    train, validation, test = (part.columns(kept) for part in (train, validation, test))
    chosen = labels if positive else []
    return Splits(labels, train, validation, test, exclusive, other_label, notes, corpus, chosen)
