"""`Rows`: one Arrow table, whose schema gives each column its role."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from tfwpl.rows.features import as_cells, as_numpy
from tfwpl.rows.fingerprints import keys_in_context, row_keys, text_keys, value_keys
from tfwpl.rows.texts import TextView, as_arrow, as_strings, joined_texts, text_column

Place = int | str  # A line or row number from 1, or a file's path.
_ROWS_A_DIGEST = 8 * 1024  # Whole bytes, once their flags are packed.


class Role(StrEnum):
    TEXT = "text"
    FEATURE = "feature"  # Its Arrow type tells its kind. Only this role has several columns.
    LABELS = "labels"  # The numbers of the labels that the row has.
    WEIGHT = "weight"
    GROUP = "group"  # A name; "" is no group.
    TIME = "time"  # A number that orders the rows; for a date, seconds since 1970.
    PICKED = "picked"  # Whether tfwpl chose the row for labelling, so that it is no random one.
    SEGMENT = "segment"  # The cell by which figures are to be broken down.
    FAMILY = "family"  # A number that near copies share.
    IDENTITY = "identity"  # A hash of the text and the features.
    PLACE = "place"  # Where the row is in its source.


def _role(field: pa.Field) -> Role:
    return Role(field.metadata[b"role"].decode())


def _field(role: Role, array: pa.Array, name: str = "", **facts: str) -> pa.Field:
    return pa.field(name or role, array.type, metadata={"role": role, **facts})


def _array(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if len(values) and isinstance(values[0], str):
        return as_arrow(values)
    return pa.array(np.asarray(values))


@dataclass(frozen=True, eq=False)
class Rows:
    """Make them with `Rows.of`. No method changes them; each returns new ones."""

    table: pa.Table

    @classmethod
    def of(
        cls,
        texts: Sequence[str] | pa.DictionaryArray | None,
        flags: Any = None,
        places: Sequence[Place] | np.ndarray | None = None,
        features: Mapping[str, pa.Array | np.ndarray] | None = None,
    ) -> Self:
        """`flags` is a `(rows, labels)` matrix, dense or sparse. `places` count from 1.

        A feature is an array of one of `ARROW_TYPES`, or NumPy's numbers. Without `texts` the rows
        are a table's, and each one's text is "".
        """
        arrays = {
            name: values if isinstance(values, pa.Array) else pa.array(np.float32(values))
            for name, values in (features or {}).items()
        }
        if texts is None:
            column = text_column([[""]]).take(np.zeros(len(next(iter(arrays.values()))), int))
        else:
            column = texts if isinstance(texts, pa.DictionaryArray) else text_column([texts])
        fields = [_field(Role.TEXT, column, present=str(texts is not None))]
        fields += [_field(Role.FEATURE, array, name) for name, array in arrays.items()]
        rows = cls(pa.table([column, *arrays.values()], pa.schema(fields)))
        places = np.arange(1, len(rows) + 1) if places is None else places
        flags = np.zeros((len(rows), 0)) if flags is None else flags
        return rows.with_column(Role.PLACE, places).with_flags(flags)

    def with_column(self, role: Role, values: Any, name: str = "", **facts: str) -> Self:
        """In place of any that it had. With None for `values`, the rows stay as they are."""
        if values is None:
            return self
        array, name = _array(values), name or role
        kept = [n for n, f in enumerate(self.table.schema) if (_role(f), f.name) != (role, name)]
        field = _field(role, array, name, **facts)
        return type(self)(self.table.select(kept).append_column(field, array))

    def with_flags(self, flags: Any) -> Self:
        flags = sparse.csr_array(flags, dtype=bool)
        lists = pa.ListArray.from_arrays(np.int32(flags.indptr), np.int32(flags.indices))
        return self.with_column(Role.LABELS, lists, count=str(flags.shape[1]))

    def with_labels(self, numbers: Sequence[int]) -> Self:
        """With only these of its labels, in this order. -1 is a label that no row has."""
        flags = sparse.hstack([self.flags, sparse.csr_array((len(self), 1), dtype=bool)], "csr")
        return self.with_flags(flags[:, np.array(numbers, int)])

    def identified(self) -> Self:
        """With `keys` as a column, so that no selection of the rows works them out again."""
        return self.with_column(Role.IDENTITY, self.keys)

    def told_apart(self) -> Self:
        """With identities that depend on the rows above too, for rows that are alike by chance."""
        return self.with_column(Role.IDENTITY, keys_in_context(self.keys))

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        return type(self)(self.table.take(np.asarray(rows, int)))

    def __add__(self, other: Self) -> Self:
        """The text column is always the first."""
        if bool(self._columns(Role.PICKED)) != bool(other._columns(Role.PICKED)):
            first, second = (rows.with_column(Role.PICKED, rows.picked) for rows in (self, other))
            return first + second
        theirs = {(_role(field), field.name): n for n, field in enumerate(other.table.schema)}
        alike = other.table.select([theirs[_role(f), f.name] for f in self.table.schema])
        rest = pa.concat_tables([table.remove_column(0) for table in (self.table, alike)])
        texts = joined_texts([self.text_view, other.text_view])
        return type(self)(rest.combine_chunks().add_column(0, self.table.field(0), texts))

    def __len__(self) -> int:
        return self.table.num_rows

    def _columns(self, role: Role) -> list[tuple[pa.Field, pa.Array]]:
        found = ((self.table.field(n), self.table.column(n)) for n in self._places_by_role[role])
        return [
            (field, column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
            for field, column in found
        ]

    @cached_property
    def _places_by_role(self) -> dict[Role, list[int]]:
        places: dict[Role, list[int]] = {role: [] for role in Role}
        for place, field in enumerate(self.table.schema):
            places[_role(field)].append(place)
        return places

    def _values(self, role: Role) -> Any:
        """A NumPy array, or None if no column has the role."""
        for _, array in self._columns(role):
            if not pa.types.is_large_string(array.type):
                return array.to_numpy(False)
            names = array.dictionary_encode()  # Rows of one group share one string.
            return np.array(as_strings(names.dictionary), object)[names.indices.to_numpy()]
        return None

    @cached_property
    def text_view(self) -> TextView:
        """The texts, without holding them all in memory."""
        return TextView(self._columns(Role.TEXT)[0][1])

    @cached_property
    def texts(self) -> list[str]:
        return list(self.text_view)

    @property
    def has_text(self) -> bool:
        return bool(self.table.field(0).metadata[b"present"] == b"True")

    @cached_property
    def feature_arrays(self) -> dict[str, pa.Array]:
        return {field.name: array for field, array in self._columns(Role.FEATURE)}

    @property
    def features(self) -> dict[str, np.ndarray]:
        return {name: as_numpy(own) for name, own in self.feature_arrays.items()}

    def features_text(self, row: int) -> str:
        """A row's features, for a person to read."""
        cells = (
            (name, as_cells(array[row : row + 1])[0]) for name, array in self.feature_arrays.items()
        )
        named = ", ".join(f"{name}: {cell}" for name, cell in cells if cell)
        return named and f"({named})"

    @cached_property
    def flags(self) -> sparse.csr_array:
        """`(rows, labels)`: whether each row has each label."""
        ((field, lists),) = self._columns(Role.LABELS)
        numbers, ends = np.array(lists.flatten()), np.array(lists.offsets)
        shape = len(self), int(field.metadata[b"count"])
        return sparse.csr_array((np.ones(len(numbers), bool), numbers, ends - ends[0]), shape)

    @cached_property
    def targets(self) -> np.ndarray:
        """`flags` as a dense array. Training asks it of held-out rows, and not of the rest."""
        return self.flags.toarray()

    @property
    def positives(self) -> np.ndarray:
        """How many rows have each label."""
        return np.bincount(self.flags.indices, minlength=self.flags.shape[1])

    @property
    def has_one_label_each(self) -> bool:
        return bool((np.diff(self.flags.indptr) == 1).all())

    @cached_property
    def places(self) -> list[Place]:
        return self._values(Role.PLACE).tolist()

    @property
    def weights(self) -> np.ndarray | None:
        return self._values(Role.WEIGHT)

    @property
    def loss_weights(self) -> np.ndarray:
        """With a mean of 1, so that their unit does not matter."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    @cached_property
    def groups(self) -> np.ndarray | None:
        return self._values(Role.GROUP)

    @property
    def times(self) -> np.ndarray | None:
        return self._values(Role.TIME)

    @property
    def picked(self) -> np.ndarray:
        marks = self._values(Role.PICKED)
        return np.zeros(len(self), bool) if marks is None else marks

    @property
    def segments(self) -> np.ndarray | None:
        return self._values(Role.SEGMENT)

    @property
    def families(self) -> np.ndarray | None:
        return self._values(Role.FAMILY)

    @cached_property
    def keys(self) -> np.ndarray:
        """Each row's identity, by which a stored model knows the rows that it has learnt."""
        if (stored := self._values(Role.IDENTITY)) is not None:
            return stored
        of_texts = text_keys(self.text_view) if self.has_text else np.zeros(len(self), np.uint64)
        return row_keys(of_texts, self.feature_arrays)

    def fingerprint(self) -> str:
        """Of the labels and the inputs, in their order. Stored cards and checkpoints hold it."""
        digest = hashlib.sha256()
        for start in range(0, len(self), _ROWS_A_DIGEST):
            digest.update(np.packbits(self.flags[start : start + _ROWS_A_DIGEST].toarray()).data)
        for text in self.text_view if self.has_text else ():
            digest.update(json.dumps(text).encode())
        for name in sorted(self.feature_arrays):
            digest.update(value_keys(self.feature_arrays[name]).data)
        return digest.hexdigest()
