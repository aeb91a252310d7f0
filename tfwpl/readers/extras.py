"""Rows' weights and groups, from a table's cells or from Python."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tfwpl.errors import InputError, unknown
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels import label_key
from tfwpl.readers.tables import Row, Table

_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_weights(cells: Sequence[Any], where: Callable[[int], str]) -> np.ndarray:
    """A decimal comma counts as a point. `where` names the cell at an index, for a message."""
    texts = [cell_text(cell).strip() for cell in cells]
    distinct = dict.fromkeys(texts, math.nan)
    with_comma = [text for text in distinct if "," in text]
    if with_comma and all(map(_THOUSANDS_OR_DECIMALS.fullmatch, with_comma)):
        raise InputError(
            f"{where(texts.index(with_comma[0]))} is {with_comma[0]!r}, whose comma may mark "
            "thousands or decimals. Write the weights without commas."
        )
    for text in distinct:
        try:
            distinct[text] = float(text.replace(",", "."))
        except ValueError:
            distinct[text] = math.nan
        if not 0 <= distinct[text] < math.inf:
            found = repr(text[:60]) if text else "blank"
            raise InputError(f"{where(texts.index(text))} is {found}, not a number from 0 up.")
    return np.array([distinct[text] for text in texts], float)


def read_groups(cells: Sequence[Any]) -> np.ndarray:
    """Names are compared as labels are. A blank is "", which is no group."""
    texts = list(map(cell_text, cells))
    keys = {text: label_key(text) for text in set(texts)}
    return np.array([keys[text] for text in texts], object)


def read_features(
    table: Table, rows: Sequence[Row], columns: Sequence[str]
) -> dict[str, np.ndarray]:
    """Columns of finite numbers, by name."""
    features = {}
    for column in columns:
        if column not in table.columns:
            raise unknown("column", column, table.columns)
        cells = pd.Series(table.cells(rows, column), dtype=object)
        features[column] = pd.to_numeric(cells, errors="coerce").to_numpy(np.float32)
        for row in np.flatnonzero(~np.isfinite(features[column])):
            raise InputError(f"Row {rows[row][0]:,} of {table.name} has no number in {column!r}.")
    return features
