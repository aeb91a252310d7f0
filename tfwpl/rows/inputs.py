"""The inputs of a model's served signature, which follow from its source's columns."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfwpl.errors import InputError
from tfwpl.rows.columns import SourceColumns
from tfwpl.rows.features import Kind, as_cells, as_numpy, kind_of
from tfwpl.rows.table import Rows

TEXT = "text"


class Input(NamedTuple):
    name: str  # In the signature.
    column: str
    kind: str  # `TEXT`, or a feature's.

    @property
    def is_text(self) -> bool:
        return self.kind == TEXT

    @property
    def dtype(self) -> str:
        return "float32" if self.kind == Kind.NUMBER else "string"


def _served_names(columns: Sequence[str]) -> list[str]:
    """TensorFlow allows only ASCII letters, digits and _ in a name, and ignores case in some."""
    taken = {"self"}

    def served(column: str) -> str:
        plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", column))
        name = re.sub(r"[^A-Za-z0-9_]+", "_", plain).strip("_")
        name = name if name[:1].isalpha() else f"column_{name}".rstrip("_")
        numbered = (f"{name}_{n}" for n in itertools.count(2))
        name = next(n for n in itertools.chain([name], numbered) if n.lower() not in taken)
        taken.add(name.lower())
        return name

    # A column that has a usable name keeps it, whatever comes before it.
    in_turn = sorted(columns, key=lambda name: not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII))
    names = dict(zip(in_turn, map(served, in_turn), strict=True))
    return [names[column] for column in columns]


def served_inputs(columns: SourceColumns) -> list[Input]:
    """One for each column that is read. A model of text alone takes that joined, as "text"."""
    if not columns.features:
        return [Input(TEXT, TEXT, TEXT)]
    kinds = dict.fromkeys(columns.text_inputs or columns.text_columns, TEXT)
    kinds |= {feature.name: feature.kind for feature in columns.features}
    return list(map(Input, _served_names(list(kinds)), kinds, kinds.values()))


def feed_for(inputs: Sequence[Input], rows: Rows) -> dict[str, Any]:
    """The rows as a signature takes them. Their text is joined already, so it is the first's."""
    feed: dict[str, Any] = {}
    for name, column, kind in inputs:
        if kind == TEXT:
            feed[name] = [""] * len(rows) if feed else rows.text_view
        elif (array := rows.feature_arrays.get(column)) is None or kind_of(array) != kind:
            raise InputError(f"The model reads the {kind} {column!r}, which these rows lack.")
        else:
            feed[name] = as_numpy(array) if kind == Kind.NUMBER else as_cells(array)
    return feed
