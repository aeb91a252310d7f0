"""Learning from the rows that tfwpl chose for labelling, while only random ones are held out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfwpl.data.outputs import too_rare
from tfwpl.data.partitions import group_numbers
from tfwpl.data.periods import times_of
from tfwpl.readers.corpus import Corpus
from tfwpl.rows import Rows


class Parts(NamedTuple):
    train: Rows
    validation: Rows
    test: Rows
    folds: list[np.ndarray]
    late: Rows | None = None  # Picks from the held-out rows' time, which only the last fit learns.


def random_rows(rows: Rows) -> Rows:
    return rows.take(np.flatnonzero(~rows.picked))


def has_random_sample(corpus: Corpus, columns: list[int], fewest: int) -> bool:
    """Whether the rows that were not picked are enough to measure at least half of the labels."""
    if not (rows := random_rows(corpus.train)):
        return False
    return 2 * len(too_rare(replace(corpus, train=rows), columns, fewest)) <= len(columns)


def share_a_group(rows: Rows, others: Rows) -> np.ndarray:
    """For each of `rows`, whether one of the `others` is its near copy or is in its group."""
    groups = group_numbers(rows + others)
    return np.isin(groups[: len(rows)], groups[len(rows) :])


def with_picks(parts: Parts, picks: Rows, tests_own_rows: bool, notes: list[str]) -> Parts:
    """Add the picks to the training rows, wherever they give no held-out row away."""
    held_out = parts.validation + parts.test if tests_own_rows else parts.validation
    notes.append(
        f"{len(picks):,} rows that tfwpl chose are learnt from, but no threshold or figure counts "
        "them, since they are no random sample."
    )
    if picks.times is None:
        if (leaks := share_a_group(picks, held_out)).any():
            notes.append(f"{leaks.sum():,} of them are left out, as close kin of held-out rows.")
        return parts._replace(train=parts.train + picks.take(np.flatnonzero(~leaks)))
    is_late = picks.times >= times_of(held_out).min(initial=np.inf)
    train = parts.train + picks.take(np.flatnonzero(~is_late))
    order = np.argsort(times_of(train), kind="stable")
    folds = [np.argsort(order)[fold] for fold in parts.folds]
    late = picks.take(np.flatnonzero(is_late))
    return parts._replace(train=train.take(order), folds=folds, late=late)
