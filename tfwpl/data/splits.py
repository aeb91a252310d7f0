"""Holding rows out for validation and testing."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tfwpl.console import note
from tfwpl.data.near_copies import Sketches
from tfwpl.data.outputs import (
    choose_outputs,
    counted_unit,
    label_names,
    too_rare,
    with_learnable_families,
)
from tfwpl.data.partitions import deal_folds, hold_out
from tfwpl.data.periods import (
    forward_folds,
    hold_out_latest,
    in_time_order,
    time_text,
    times_of,
)
from tfwpl.data.picks import Parts, has_random_sample, random_rows, share_a_group, with_picks
from tfwpl.errors import InputError, check_integer, listing
from tfwpl.readers.corpus import Corpus
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import Roles

VALIDATION_SHARE = 0.15
TEST_SHARE = 0.2


def _outside_fold(rows: Rows, fold: np.ndarray) -> Rows:
    """The rows that are learnt while a fold is held out. With times, those are the earlier ones."""
    if rows.times is not None:
        return rows.take(np.arange(fold[0]))
    rest = rows.take(np.delete(np.arange(len(rows)), fold))
    if rest.picked.any():  # They were not dealt into folds with their groups.
        rest = rest.take(np.flatnonzero(~share_a_group(rest, rows.take(fold))))
    return rest


@dataclass(frozen=True)
class Splits:
    """A corpus ready for training. The targets have one column for each of `labels`."""

    labels: list[str]
    train: Rows
    validation: Rows
    test: Rows
    exclusive: bool  # Every text has exactly one of the labels.
    other_label: str | None  # Of two classes, the one that is not the output.
    notes: list[str]
    corpus: Corpus = field(repr=False)
    chosen: list[str]  # `labels`, if the user picked them.
    # The rows of `train` in each fold. With folds, `validation` is empty, and `test` may be.
    folds: Sequence[np.ndarray] = ()
    sketches: Sketches | None = field(default=None, repr=False)  # Of the `seen` texts.
    late: Rows | None = None  # Picked rows that are as late as the held-out ones.

    @property
    def seen(self) -> Rows:
        """All rows that the finished model has learnt, or that chose its epoch."""
        rows = self.train + self.validation
        rows = rows + self.test if self.learns_test else rows
        return rows + self.late if self.late else rows

    @property
    def parts_with_picks(self) -> list[str]:
        """The held-out parts that are no random sample, for want of enough random rows."""
        validation = self.train.take(self.folded) if self.folds else self.validation
        parts = {"validation": validation, "test": self.test or validation}
        return [name for name, rows in parts.items() if rows.picked.any()]

    @property
    def by_time(self) -> bool:
        return self.train.times is not None

    @property
    def learns_test(self) -> bool:
        """Whether the model learns the test rows too, once they are scored, as the latest."""
        return self.by_time and self.corpus.test is None

    @property
    def folded(self) -> np.ndarray:
        """The rows of `train` that are in a fold."""
        return np.sort(np.concatenate(self.folds))

    @property
    def unit(self) -> str:
        return "rows" if self.train.feature_arrays else "texts"

    @property
    def labelled(self) -> Rows:
        """All rows of the source, but not those of a separate test file."""
        return self.seen + self.test if self.corpus.test is None and not self.by_time else self.seen

    def fold(self, number: int) -> Self:
        """The splits in which one fold is the validation rows, and the others are trained on."""
        held = self.folds[number]
        rest = _outside_fold(self.train, held)
        return replace(self, train=rest, validation=self.train.take(held), folds=(), late=None)

    def learning(self, rows: Rows) -> Self:
        """The splits of a last fit, on these rows."""
        return replace(self, train=rows, validation=rows.take([]), folds=(), late=None)

    def fingerprint(self) -> str:
        parts = [part.fingerprint() for part in (self.train, self.validation, self.test)]
        parts += [self.late.fingerprint()] if self.late else []
        extras = [*self.folds, *([] if self.train.weights is None else [self.seen.weights])]
        digest = hashlib.sha256(repr((self.labels, parts)).encode())
        digest.update(b"".join(np.asarray(each, float).tobytes() for each in extras))
        return digest.hexdigest()

    def only(self, columns: Sequence[int]) -> Self:
        """The same splits, with only the labels in `columns`."""
        names = "train", "validation", "test", *["late"] * (self.late is not None)
        parts = {name: getattr(self, name).with_labels(columns) for name in names}
        exclusive = self.exclusive and len(columns) == len(self.labels)
        return replace(self, labels=[self.labels[n] for n in columns], exclusive=exclusive, **parts)

    def announce(self) -> None:
        """Print the splits' notes and sizes."""
        for message in self.notes[len(self.corpus.notes) :]:
            note(message)
        train, validation, test = map(len, (self.train, self.validation, self.test))
        sizes = f"{train:,} training, {validation:,} validation and {test:,} test {self.unit}"
        if self.folds:
            sizes = f"{train:,} training {self.unit}, cross-validated in {len(self.folds)} folds"
            sizes += f", and {test:,} test {self.unit}" * bool(test)
        note(f"{sizes}. Outputs: {listing(self.labels)}.")
        if periods := self._periods():
            test_from = f", and test from {periods['test_from']}" if "test_from" in periods else ""
            note(f"Split by time: validation from {periods['validation_from']}{test_from}.")

    def _periods(self) -> dict[str, Any]:
        if not (time := self.corpus.columns.time):
            return {}
        validation = self.train.take(self.folded) if self.folds else self.validation
        parts = {"validation_from": validation, "test_from": self.test}
        starts = {n: own.times.min() for n, own in parts.items() if own and own.times is not None}
        until = times_of(self.seen).max()
        texts = {name: time_text(time, value) for name, value in starts.items()}
        return {**texts, "learnt_to": time_text(time, until), "learnt_until": float(until)}

    def describe(self) -> dict[str, Any]:
        """Where the rows came from, for a model's card."""
        parts = {"training": self.train, "validation": self.validation, "test": self.test}
        picks = (seen := self.seen).take(np.flatnonzero(seen.picked))
        picked = {"rows": len(picks), "positives": picks.positives.tolist()}
        return {
            "source": self.corpus.name,
            "fingerprint": self.fingerprint(),
            "source_fingerprint": self.corpus.train.fingerprint(),
            "sizes": {name: len(part) for name, part in parts.items()},
            "rows": len(self.corpus.train),
            "folds": len(self.folds),
            "labels": self.corpus.labels,
            "positive": self.chosen,
            "columns": self.corpus.columns.as_json(),
            **({"periods": self._periods()} if self.by_time else {}),
            **({"picked": {**picked, "held_out": self.parts_with_picks}} if picks else {}),
        }


def check_splitting(folds: int | str, min_examples: int) -> None:
    check_integer("min_examples", min_examples, 3)
    if folds not in ("auto", 0, *range(2, 21)) or isinstance(folds, bool | float):
        raise InputError(f'`folds` must be "auto", 0, or from 2 to 20. Received: folds={folds!r}')


def _has_few_positives(rows: Rows) -> bool:
    """Whether cross-validation is worth a fit a fold: a label is rare, and the data small."""
    positives = np.minimum(rows.positives, len(rows) - rows.positives)
    return positives.min() < 100 and not (len(rows) > 2_000 and positives.sum() >= 200)


def _folds_for(rows: Rows) -> int:
    return 5 if len(rows) <= 1_000 else 3


def _without_weightless(corpus: Corpus) -> Corpus:
    weights = corpus.train.weights
    if weights is None or weights.all():
        return corpus
    if not weights.any():
        raise InputError(f"Every weight in {corpus.name} is 0.")
    notes = [*corpus.notes, f"Left out {(weights == 0).sum():,} row(s) of weight 0."]
    return replace(corpus, train=corpus.train.take(np.flatnonzero(weights)), notes=notes)


def _hold_out_again(
    rows: Rows, earlier: Roles | None, seed: int, notes: list[str]
) -> tuple[Rows, Rows] | None:
    """Keep the earlier test rows held out. None if there are none, or groups cut across them."""
    if not (earlier and (before := np.isin(rows.keys, earlier.held_out).sum())):
        return None
    train, test = hold_out(rows, TEST_SHARE, seed, earlier)
    if (kept := np.isin(test.keys, earlier.held_out).sum()) < 0.8 * before:
        notes.append("Warning: these groups cut across the earlier split, so the split is new.")
        return None
    notes.append(f"{kept:,} texts that earlier versions were tested on stay held out.")
    return train, test


def _divide(
    corpus: Corpus, columns: list[int], seed: int, folds: int | str, notes: list[str]
) -> Parts:
    """The training, validation and test rows with these labels, and the folds of the first."""
    train, time = corpus.train.with_labels(columns), corpus.columns.time
    train, earlier = (in_time_order(train, time), None) if time else (train, corpus.earlier)

    def divided(rows: Rows, share: float) -> tuple[Rows, Rows]:
        return hold_out_latest(rows, share) if time else hold_out(rows, share, seed)

    validation = test = train.take([])
    count = _folds_for(train) * _has_few_positives(train) if folds == "auto" else int(folds)
    if corpus.test is not None:
        test = corpus.test.with_labels(columns)
    elif folds in ("auto", 0) and (again := _hold_out_again(train, earlier, seed, notes)):
        train, test = again
    elif not (count or train.picked.any()):  # Picks would make a test that says nothing.
        train, test = divided(train, TEST_SHARE)
    if folds == "auto" and corpus.needs_folds:
        count = count or _folds_for(train)
    if not count:
        return Parts(*divided(train, VALIDATION_SHARE), test, [])
    dealt = forward_folds(train, count) if time else deal_folds(train, count, seed)
    return Parts(train, validation, test, dealt)


def _divide_with_picks(
    corpus: Corpus, columns: list[int], seed: int, folds: int | str, notes: list[str]
) -> Parts:
    rows = corpus.train
    parts = _divide(replace(corpus, train=random_rows(rows)), columns, seed, folds, notes)
    picks = rows.take(np.flatnonzero(rows.picked)).with_labels(columns)
    return with_picks(parts, picks, corpus.test is None, notes)


def _check_periods(splits: Splits) -> None:
    time, first_fold = splits.corpus.columns.time, splits.folds[:1]
    parts = [splits.train.take(fold) for fold in first_fold] or [splits.validation]
    for part in (*parts, *[splits.test] * splits.learns_test):
        if time and part and np.isin(part.positives, (0, len(part))).all():
            first, last = (time_text(time, times_of(part)[end]) for end in (0, -1))
            raise InputError(
                f"The {len(part):,} rows of {splits.corpus.name} from {first} to {last} are all of "
                "one class, so nothing can be measured on them. If the latest outcomes are not "
                "known yet, leave their labels blank."
            )


def split_corpus(
    corpus: Corpus,
    *,
    positive: Sequence[str] | None = None,
    seed: int = 0,
    folds: int | str = 0,
    min_examples: int = 5,
    near_copies: bool = True,
) -> Splits:
    """Choose the outputs, and hold out validation texts, and test texts if there are none.

    Each of `positive` is one output, in order. Without it every label is, in sorted order, except
    that of two classes only the rarer is. A label with under `min_examples` texts is left out with
    a note, unless it was asked for. With `folds`, a number or "auto", nothing is held out, and the
    training texts are dealt into that many folds instead. Identical texts stay on one side of
    every split, and so do `near_copies`. Rows that have times are split by those alone. Rows that
    tfwpl chose for labelling are held out only if the others are too few.
    """
    check_splitting(folds, min_examples)
    positive = label_names(positive)
    source = replace(corpus, train=corpus.train.identified())
    corpus = _without_weightless(source)
    columns, other_label = choose_outputs(corpus, positive)
    sketches = Sketches.of(corpus.train) if near_copies and corpus.train.has_text else None
    keys = corpus.train.keys
    if sketches and corpus.train.times is None:
        corpus = with_learnable_families(corpus, sketches.families(), columns, min_examples)
    reasons = too_rare(corpus, columns, min_examples)
    usable = [column for column in columns if column not in reasons]
    if reasons and (positive or not usable):
        raise InputError(f"Cannot train on {corpus.name}: {next(iter(reasons.values()))}.")

    notes = list(corpus.notes)
    spares_picks = corpus.train.picked.any() and has_random_sample(corpus, usable, min_examples)
    if corpus.train.picked.any() and not spares_picks:
        notes.append("Too few rows are random, so any AP in the progress lines is only for tuning.")
    divide = _divide_with_picks if spares_picks else _divide
    train, validation, test, dealt, late = divide(corpus, usable, seed, folds, notes)
    learnt_parts = [_outside_fold(train, fold) for fold in dealt] or [train]
    is_stratified = not (dealt or spares_picks) and train.times is None
    for part in (*learnt_parts, *[validation] * is_stratified):
        for place in np.flatnonzero(np.isin(part.positives, (0, len(part)))):
            label = corpus.labels[usable[place]]
            where = "to split beside the others" if train.times is None else "in the earliest rows"
            reasons[usable[place]] = f"{label!r} has too few examples {where}"
    kept = [place for place, column in enumerate(usable) if column not in reasons]
    if reasons and (positive or not kept):
        raise InputError(f"Cannot train on {corpus.name}: {next(iter(reasons.values()))}.")
    if reasons:
        counts = corpus.train.positives
        left_out = [f"{corpus.labels[column]} ({counts[column]})" for column in reasons]
        early = "" if train.times is None else ", or none among the earliest rows"
        notes.append(
            f"Left out, for having under {min_examples} {counted_unit(train)} with or without the "
            f"label{early}: {listing(left_out, 100)}."
        )

    # Classes stay exclusive when a few rare ones are left out, but not when the user picks some.
    exclusive = len(kept) > 1 and corpus.train.with_labels(columns).has_one_label_each
    labels = [corpus.labels[usable[place]] for place in kept]
    parts = train.with_labels(kept), validation.with_labels(kept), test.with_labels(kept)
    chosen = labels if positive else []
    if sketches and train.times is None:
        sketches = sketches.take(np.isin(keys, np.append(train.keys, validation.keys)))
    splits = Splits(labels, *parts, exclusive, other_label, notes, source, chosen, dealt, sketches)
    splits = replace(splits, late=late.with_labels(kept) if late else None)
    _check_periods(splits)
    return splits
