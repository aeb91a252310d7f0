"""Dividing rows by the cells of one column, to give figures for each part."""

import numpy as np
import pandas as pd

from tfwpl.errors import InputError
from tfwpl.readers.weights_and_groups import read_groups

_MOST_SEGMENTS, _BLANK = 100, "(blank)"


def segments_of(cells: np.ndarray, column: str) -> dict[str, np.ndarray]:
    """Each segment's rows, the largest first. Cells are compared as labels are."""
    numbers, keys = pd.factorize(read_groups(list(cells)))
    if len(keys) > _MOST_SEGMENTS:
        raise InputError(
            f"The column {column!r} has {len(keys):,} different values, and --by takes at most "
            f"{_MOST_SEGMENTS}. Add a column that puts them in bands."
        )
    parts = sorted((np.flatnonzero(numbers == n) for n in range(len(keys))), key=len, reverse=True)
    return {pd.Series(cells[rows]).mode()[0].strip() or _BLANK: rows for rows in parts}
