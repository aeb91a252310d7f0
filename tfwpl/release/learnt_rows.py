"""Which rows a stored model has learnt, counting near copies and rows of the same group."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tfwpl.console import note
from tfwpl.data.near_copies import Sketches
from tfwpl.data.periods import are_later
from tfwpl.errors import InputError
from tfwpl.readers.corpus import Corpus
from tfwpl.readers.headers import name_key
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import Roles, group_keys
from tfwpl.store.card import Card, read_card
from tfwpl.store.job import ColumnOptions
from tfwpl.store.migrations.cards import roles_from_its_file
from tfwpl.store.record import Record, read_record, read_roles
from tfwpl.store.versions import base_of, have_same_weights, versions


def intact_record(version: Path, card: Card) -> Record | None:
    """The version's record or, if that is damaged, that of a version with the same weights."""
    try:
        return read_record(version, card)
    except InputError as error:
        for other in reversed(versions(base_of(version))):
            with contextlib.suppress(InputError):
                if have_same_weights(version, other):
                    return read_record(other, read_card(other))
        note(f"Warning: {error}")
        return None


@dataclass(frozen=True)
class LearntRows:
    """What a version learnt. Whatever its record lacks is worked out from `corpus`."""

    card: Card
    record: Record | None
    roles: Roles
    corpus: Corpus

    @classmethod
    def of(cls, version: Path, corpus: Corpus) -> "LearntRows | None":
        """None if the version has no record of its rows, and `corpus` is not its source."""
        card = read_card(version)
        record = intact_record(version, card)
        roles = record.roles if record else None
        if not (roles or corpus.earlier):  # Other versions' records tell more than the file does.
            roles = roles_from_its_file(card.data, corpus.train)
        return cls(card, record, roles, corpus) if roles else None

    @property
    def has_these_groups(self) -> bool:
        """Whether it was trained with the groups that the source has."""
        before, now = self.card.job.columns, ColumnOptions.as_read(self.corpus.columns)
        return self.card.job.has_groups and before.group_column in (None, now.group_column)

    @property
    def has_these_times(self) -> bool:
        own, read = self.card.job.time, self.corpus.columns.time
        return bool(own and read and name_key(own.name) == name_key(read.name))

    def _sketches(self) -> Sketches:
        if self.record and self.record.sketches:
            return self.record.sketches
        source = self.corpus.train
        learnt = np.flatnonzero(np.isin(source.keys, self.roles.learnt))
        return Sketches.of(source.take(learnt))

    def _groups(self) -> np.ndarray:
        if self.record and self.record.groups and self.has_these_groups:
            return self.record.groups.learnt
        source = self.corpus.train
        if source.groups is None:
            return np.zeros(0, np.uint64)
        # A text that occurs in several groups, such as "Thanks", marks none of them as learnt.
        in_one = pd.Series(source.groups).groupby(source.keys).transform("nunique").to_numpy() == 1
        learnt = source.groups[in_one & np.isin(source.keys, self.roles.learnt)]
        return np.setdiff1d(group_keys(learnt), 0)

    def covers(self, rows: Rows) -> np.ndarray:
        """For each row, whether it, a near copy of it, or its group was learnt.

        A row from after all the learnt ones was not, whatever it is like.
        """
        seen = np.isin(rows.keys, self.roles.learnt)
        if rows.groups is not None:
            seen |= np.isin(group_keys(rows.groups), self._groups())
        if rows.has_text and len(others := np.flatnonzero(~seen)):
            seen[others] = self._sketches().has_copy_of(rows.take(others))
        return seen & ~self.precedes(rows)

    def precedes(self, rows: Rows) -> np.ndarray:
        """For each row, whether it is from after all that the version learnt."""
        if not self.has_these_times:
            return np.zeros(len(rows), bool)
        return are_later(rows, self.card.data["periods"]["learnt_until"])


def roles_so_far(base: Path) -> Roles | None:
    """The rows that the newest readable record learnt, and all others that were ever held out."""
    found: list[Roles] = []
    for version in versions(base):
        with contextlib.suppress(InputError):  # One version's damage is no reason to forget all.
            found += filter(None, [read_roles(version, read_card(version))])
    if not found:
        return None
    learnt, held_out = found[-1].learnt, np.concatenate([roles.held_out for roles in found])
    return Roles(learnt, np.setdiff1d(held_out, learnt))
