"""The columns that a model reads beside a text, or in place of one."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATE = "date"


# A style settles what 1,234 or 03/04/2021 means.
STYLES = {
    "decimal-point": Kind.NUMBER,
    "decimal-comma": Kind.NUMBER,
    "day-first": Kind.DATE,
    "month-first": Kind.DATE,
    "year-first": Kind.DATE,  # Only a year of two digits needs it.
}
ARROW_TYPES = {
    Kind.NUMBER: pa.float32(),
    Kind.CATEGORY: pa.dictionary(pa.int32(), pa.large_string()),
    Kind.BOOLEAN: pa.bool_(),
    Kind.DATE: pa.timestamp("s"),
}


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str  # The value of a `Kind`.
    style: str | None = None


def kind_of(array: pa.Array | pa.Field) -> Kind:
    return next(kind for kind, arrow_type in ARROW_TYPES.items() if array.type == arrow_type)


def as_numpy(array: pa.Array) -> np.ndarray:
    """Categories are strings, with "" for a gap. The rest are floats, and dates seconds."""
    kind = kind_of(array)
    if kind == Kind.CATEGORY:
        return array.dictionary.to_numpy(False)[array.indices.to_numpy()]
    if kind == Kind.DATE:
        return array.cast(pa.int64()).cast(pa.float64()).to_numpy(False)
    return array.cast(pa.float32()).to_numpy(False)


def used_categories(array: pa.Array) -> tuple[list[str], np.ndarray]:
    """The categories that a column uses, and which of them each row has."""
    used, places = np.unique(array.indices.to_numpy(), return_inverse=True)
    return array.dictionary.take(used).to_pylist(), places


def gaps(array: pa.Array) -> np.ndarray:
    values = as_numpy(array)
    return values == "" if kind_of(array) == Kind.CATEGORY else np.isnan(values)


def as_cells(array: pa.Array) -> list[str]:
    """As a person would write them, and as a served model takes all but numbers."""
    strings = array.cast(pa.large_string()).fill_null("").to_pylist()
    if kind_of(array) == Kind.NUMBER:
        return ["" if each == "nan" else each for each in strings]
    return (
        [s.removesuffix(" 00:00:00") for s in strings] if kind_of(array) == Kind.DATE else strings
    )
