"""Choosing the labels that a model gets an output for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfwpl.data.partitions import family_numbers, group_numbers, rows_with
from tfwpl.errors import InputError, listing, unknown
from tfwpl.readers.corpus import Corpus
from tfwpl.readers.labels.spelling import key_for, truth
from tfwpl.rows import Role, Rows


def label_names(positive: Any) -> list[str]:
    """Turn None, one label or several into a list of names."""
    if isinstance(positive, str) or not isinstance(positive, Iterable):
        return [] if positive is None else [str(positive)]
    return list(map(str, positive))


def _named_columns(corpus: Corpus, names: Sequence[str]) -> list[int]:
    key = key_for(corpus.labels)
    column_of = {key(label): column for column, label in enumerate(corpus.labels)}
    for number, name in enumerate(corpus.columns.class_names):
        if key(name) in column_of:  # A named class can still be asked for by its id.
            column_of.setdefault(str(number), column_of[key(name)])
    for name in names:
        if key(name) not in column_of:
            raise unknown("label", name, corpus.labels)
    columns = [column_of[key(name)] for name in names]
    if len(set(columns)) < len(columns):
        raise InputError(f"A positive label is given twice: {listing(names)}.")
    return columns


def counted_unit(rows: Rows) -> str:
    if rows.groups is not None and rows.times is None:
        return "groups"
    return "distinct rows" if rows.feature_arrays else "distinct texts"


def too_rare(corpus: Corpus, columns: list[int], fewest: int) -> dict[int, str]:
    """By column, the reason why a label has too few rows to be split."""
    rows, reasons = corpus.train, {}
    by_groups = rows.groups is not None and rows.times is None  # Times cut across groups.
    groups = group_numbers(rows) if by_groups else family_numbers(rows)
    cells, size = rows_with(groups, rows.flags).tocoo(), np.bincount(groups)
    having = np.bincount(cells.col, minlength=len(corpus.labels))
    # A customer's rows may differ, and so may equal rows'. A repeated text has all its labels.
    may_differ = by_groups or rows.feature_arrays
    whole = cells.col[cells.data == size[cells.row]] if may_differ else cells.col
    lacking = len(size) - np.bincount(whole, minlength=len(corpus.labels))
    unit = counted_unit(rows)
    for column in columns:
        label, yes, no = corpus.labels[column], having[column], lacking[column]
        if not no:
            reasons[column] = f"every text has the label {label!r}, so there is only one class"
        elif min(yes, no) < fewest:
            reasons[column] = (
                f"{label!r} has too few examples to split: {yes:,} {unit} have it "
                f"and {no:,} do not, and {fewest} of each are needed"
            )
    return reasons


def with_learnable_families(
    corpus: Corpus, families: np.ndarray, columns: list[int], fewest: int
) -> Corpus:
    """Mark near copies as one family, except where that leaves a label too rare to learn."""
    rows, apart = corpus.train, family_numbers(corpus.train)
    joined = replace(corpus, train=rows.with_column(Role.FAMILY, families))
    lost = too_rare(joined, columns, fewest).keys() - too_rare(corpus, columns, fewest).keys()
    if not lost:
        return joined
    names = listing([corpus.labels[column] for column in sorted(lost)])
    message = f"Warning: the texts of {names} are nearly all near copies, so its figures flatter."
    flags = rows.with_labels(sorted(lost)).targets
    is_parted = np.isin(families, families[(flags != (flags.mean(axis=0) > 0.5)).any(axis=1)])
    rows = rows.with_column(Role.FAMILY, np.where(is_parted, -1 - apart, families))
    if too_rare(replace(corpus, train=rows), sorted(lost), fewest):
        rows = corpus.train
    return replace(corpus, train=rows, notes=[*corpus.notes, message])


def _rarer_class(corpus: Corpus) -> int:
    """Among rows that tfwpl chose, the rare class may well be the commoner."""
    rows, meanings = corpus.train, list(map(truth, corpus.labels))
    if rows.picked.any() and set(meanings) == {True, False}:
        return meanings.index(True)
    counts = (rows.take(np.flatnonzero(~rows.picked)) or rows).positives
    return int(counts[1] <= counts[0])


def choose_outputs(corpus: Corpus, positive: list[str]) -> tuple[list[int], str | None]:
    """The columns of the labels to learn and, of two classes, the name of the other one."""
    two_classes = len(corpus.labels) == 2 and corpus.train.has_one_label_each
    if positive or corpus.default_labels:
        columns = _named_columns(corpus, positive or corpus.default_labels or ())
    else:
        columns = [_rarer_class(corpus)] if two_classes else list(range(len(corpus.labels)))
    if not columns:
        raise InputError(f"No text in {corpus.name} has a label.")
    return columns, corpus.labels[1 - columns[0]] if two_classes and len(columns) == 1 else None
