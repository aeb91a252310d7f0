"""What a version keeps of its data: held-out scores and fingerprints, and no text."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from tfwpl.data.near_copies import Sketches
from tfwpl.data.partitions import group_numbers, rows_with
from tfwpl.errors import InputError
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import Roles
from tfwpl.store.card import Card
from tfwpl.store.migrations.cards import has_record

RECORD = "assets.extra/held_out.npz"
_MOST_LABELS_IN_FLOAT32 = 500


class Scored(NamedTuple):
    targets: np.ndarray
    scores: np.ndarray


class RowKeys(NamedTuple):
    """The identity and the group number of each scored row."""

    keys: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(rows.keys, group_numbers(rows))

    @classmethod
    def of_groups(cls, groups: np.ndarray | None) -> Self | None:
        """For the tokens of a user's own model, which have no identity. None if each is alone."""
        if groups is None or np.bincount(groups).max() == 1:
            return None
        return cls(np.zeros(0, np.uint64), groups)


class Folded(NamedTuple):
    """Validation, out-of-fold or forward scores, sorted by key, of rows that count as learnt."""

    keys: np.ndarray
    scores: np.ndarray


class SourceLabels(NamedTuple):
    """The labels of each distinct text of the source: a CSR matrix, its rows sorted by key."""

    keys: np.ndarray
    ends: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> Self:
        keys, numbers = np.unique(rows.keys, return_inverse=True)
        flags = rows_with(numbers, rows.flags)
        return cls(keys, flags.indptr, flags.indices)

    def flags(self, labels: int) -> sparse.csr_array:
        cells = np.ones(len(self.columns), bool), self.columns, self.ends
        return sparse.csr_array(cells, (len(self.keys), labels))


class Groups(NamedTuple):
    learnt: np.ndarray  # The keys of the groups that the model learnt from.


class WordProfile(NamedTuple):
    known: np.ndarray  # The sorted keys of the words that a model learnt from.
    used: np.ndarray  # Those of the words that held-out texts share,
    texts_using: np.ndarray  # and how many of those texts have each.
    unknown: np.ndarray  # For each held-out text, the share of its words that are not known.


class ColumnProfile(NamedTuple):
    """How the held-out rows' features are spread. A row of each array is a feature's."""

    edges: np.ndarray  # A number's deciles.
    counts: np.ndarray  # Of gaps, and then of the rows up to each edge or in each hash bucket.
    rows: np.ndarray  # How many rows there were.


class Times(NamedTuple):
    reported: np.ndarray  # Of the rows behind the reported figures.


_PARTS: dict[str, Any] = {
    "validation": Scored,
    "test": Scored,
    "folded": Folded,
    "roles": Roles,
    "words": WordProfile,
    "validation_rows": RowKeys,
    "test_rows": RowKeys,
    "sketches": Sketches,
    "groups": Groups,
    "labelled": SourceLabels,
    "columns": ColumnProfile,
    "times": Times,
}


@dataclass(frozen=True)
class Record:
    """A part is None if the model's kind or format does not have it."""

    validation: Scored  # The thresholds were chosen on these.
    test: Scored | None = None
    folded: Folded | None = None
    roles: Roles | None = None
    words: WordProfile | None = None
    validation_rows: RowKeys | None = None
    test_rows: RowKeys | None = None
    sketches: Sketches | None = None  # Of the texts that it learnt.
    groups: Groups | None = None
    labelled: SourceLabels | None = None
    columns: ColumnProfile | None = None
    times: Times | None = None

    @property
    def reported(self) -> Scored:
        """The scores behind the reported figures: the test rows', or else the validation rows'."""
        return self.test or self.validation

    @property
    def reported_rows(self) -> RowKeys | None:
        return self.test_rows if self.test else self.validation_rows

    def as_arrays(self) -> dict[str, np.ndarray]:
        parts = {name: part for name in _PARTS if (part := getattr(self, name))}
        return {
            f"{name}.{field}": array
            for name, part in parts.items()
            for field, array in part._asdict().items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(**_parts(arrays, _PARTS))


def _parts(arrays: Mapping[str, np.ndarray], names: Iterable[str]) -> dict[str, Any]:
    found = {}
    for name in names:
        keys = [f"{name}.{field}" for field in _PARTS[name]._fields]
        if keys[0] in arrays or name == "validation":
            values = (arrays[key] for key in keys)
            found[name] = _PARTS[name](*(v.astype("f") if v.dtype == "f2" else v for v in values))
    return found


def write_record(folder: Path, record: Record) -> None:
    arrays: dict[str, Any] = record.as_arrays()
    if record.validation.scores.shape[1] > _MOST_LABELS_IN_FLOAT32:
        for name in arrays.keys() & {"validation.scores", "test.scores", "folded.scores"}:
            if np.abs(arrays[name]).max() < 1e4 and arrays[name].min() < 0:  # Logits.
                arrays[name] = arrays[name].astype(np.float16)
    np.savez_compressed(folder / RECORD, **arrays)


def _read(folder: Path, names: Iterable[str]) -> dict[str, Any]:
    try:
        with np.load(folder / RECORD, allow_pickle=False) as arrays:
            return _parts(arrays, names)
    except (OSError, EOFError, LookupError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{folder / RECORD} is missing or damaged ({error}).") from error


def read_record(folder: Path, card: Card) -> Record | None:
    """None for a version whose format had no record."""
    return Record(**_read(folder, _PARTS)) if has_record(card.stamp) else None


def read_roles(folder: Path, card: Card) -> Roles | None:
    """Read only the learnt and held-out keys, since the scores may be large."""
    return _read(folder, ["roles"]).get("roles") if has_record(card.stamp) else None
