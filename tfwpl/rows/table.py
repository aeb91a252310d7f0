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

from tfwpl.rows.fingerprints import text_keys
from tfwpl.rows.texts import TextView, as_arrow, as_strings, joined_texts, text_column

Place = int | str  # A line or row number from 1, or a file's path.
_ROWS_A_DIGEST = 8 * 1024  # Whole bytes, once their flags are packed.


class Role(StrEnum):
    TEXT = "text"
    FEATURE = "feature"  # A number that a branch reads. Only this role may have several columns.
    LABELS = "labels"  # The numbers of the labels that the row has.
    WEIGHT = "weight"
    GROUP = "group"  # A name; "" is no group.
    FAMILY = "family"  # A number that near copies share.
    IDENTITY = "identity"  # A hash of the text and the features.
    PLACE = "place"  # Where the row is in its source.


def _role(field: pa.Field) -> Role:
    return Role(field.metadata[b"role"].decode())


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
        texts: Sequence[str] | pa.DictionaryArray,
        flags: Any = None,
        places: Sequence[Place] | np.ndarray | None = None,
        features: Mapping[str, np.ndarray] | None = None,
    ) -> Self:
        """`flags` is a `(rows, labels)` matrix, dense or sparse. `places` count from 1."""
        column = texts if isinstance(texts, pa.DictionaryArray) else text_column([texts])
        places = np.arange(1, len(texts) + 1) if places is None else places
        field = pa.field(Role.TEXT, column.type, metadata={"role": Role.TEXT})
        rows = cls(pa.table([column], pa.schema([field]))).with_column(Role.PLACE, places)
        for name, values in (features or {}).items():
            rows = rows.with_column(Role.FEATURE, np.asarray(values, np.float32), name)
        return rows.with_flags(np.zeros((len(texts), 0)) if flags is None else flags)

    def with_column(self, role: Role, values: Any, name: str = "", **facts: str) -> Self:
        """In place of any that it had. With None for `values`, the rows stay as they are."""
        if values is None:
            return self
        array, name = _array(values), name or role
        kept = [n for n, f in enumerate(self.table.schema) if (_role(f), f.name) != (role, name)]
        field = pa.field(name, array.type, metadata={"role": role, **facts})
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

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        return type(self)(self.table.take(np.asarray(rows, int)))

    def __add__(self, other: Self) -> Self:
        """The text column is always the first."""
        theirs = {(_role(field), field.name): n for n, field in enumerate(other.table.schema)}
        alike = other.table.select([theirs[_role(f), f.name] for f in self.table.schema])
        rest = pa.concat_tables([table.remove_column(0) for table in (self.table, alike)])
        texts = joined_texts([self.text_view, other.text_view])
        return type(self)(rest.combine_chunks().add_column(0, self.table.field(0), texts))

    def __len__(self) -> int:
        return self.table.num_rows

    def _columns(self, role: Role) -> list[tuple[pa.Field, pa.Array]]:
        pairs = zip(self.table.schema, self.table.columns, strict=True)
        return [
            (field, column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
            for field, column in pairs
            if _role(field) == role
        ]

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
    def features(self) -> dict[str, np.ndarray]:
        return {field.name: array.to_numpy() for field, array in self._columns(Role.FEATURE)}

    @property
    def inputs(self) -> dict[str, Any]:
        """What a model reads, by the names that it is served with."""
        return {Role.TEXT.value: self.text_view, **self.features}

    @property
    def input_dtypes(self) -> dict[str, str]:
        """The same names, with the types of the served signature."""
        dtypes = {Role.TEXT: "string", Role.FEATURE: "float32"}
        return {f.name: dtypes[_role(f)] for f in self.table.schema if _role(f) in dtypes}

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
    def families(self) -> np.ndarray | None:
        return self._values(Role.FAMILY)

    @cached_property
    def keys(self) -> np.ndarray:
        """Each row's identity, by which a stored model knows the rows that it has learnt."""
        if (stored := self._values(Role.IDENTITY)) is not None:
            return stored
        if not (features := self.features):
            return text_keys(self.text_view)
        return text_keys(
            "\0".join(map(str, cells))
            for cells in zip(self.text_view, *features.values(), strict=True)
        )

    def fingerprint(self) -> str:
        """Of the labels and the inputs, in their order. Stored cards and checkpoints hold it."""
        digest = hashlib.sha256()
        for start in range(0, len(self), _ROWS_A_DIGEST):
            digest.update(np.packbits(self.flags[start : start + _ROWS_A_DIGEST].toarray()).data)
        for text in self.text_view:
            digest.update(json.dumps(text).encode())
        for values in self.features.values():
            digest.update(values.tobytes())
        return digest.hexdigest()
