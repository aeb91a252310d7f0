"""A DataFrame, or a list of texts, as a table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.readers.headers import cell_text
from tfwpl.readers.tables import Table, unique_names

_ROWS_AT_ONCE = 4096


def is_frame(source: Any) -> bool:
    return hasattr(source, "itertuples")


def as_texts(texts: Iterable[Any]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("Expected a list of texts, and received one string. Put it in a list.")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise InputError("Expected a list of texts, and received a table. Pass its text column.")
    if not isinstance(texts, Iterable):
        raise InputError(f"Expected a list of texts. Received: {texts!r:.60}")
    if isinstance(texts, np.ndarray) and texts.shape[1:] == (1,):
        texts = texts[:, 0]
    texts = list(texts)
    for place, text in enumerate(texts):
        if not isinstance(text, str | bytes):
            raise InputError(f"Text {place} is not a string. Received: {text!r:.60}")
    return list(map(cell_text, texts))


def _unwrapped(cell: Any) -> Any:
    """From Parquet, pandas makes an array of every list, however deep."""
    if isinstance(cell, dict):
        return {name: _unwrapped(value) for name, value in cell.items()}
    if isinstance(cell, np.ndarray) and cell.dtype == object and cell.ndim:
        return list(map(_unwrapped, cell))
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _plain(column: Any) -> list[Any]:
    """Python's own values, with None for a gap."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf" and not column.hasnans:
        return column.tolist()
    cells = column.astype(object).where(column.notna(), None)
    return [cell if type(cell) is str else _unwrapped(cell) for cell in cells]


def _rows(frame: Any) -> Iterator[list[Any]]:
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        yield from map(list, zip(*(_plain(column) for _, column in part.items()), strict=True))


def table_in_memory(source: Any) -> Table:
    """Rows are numbered by position, from 1."""
    if not is_frame(source):
        return Table("the texts", ["text"], enumerate(([text] for text in as_texts(source)), 1))
    names = unique_names(map(str, source.columns))
    categorical = {n for n, own in zip(names, source.dtypes, strict=True) if own == "category"}
    return Table("the DataFrame", names, enumerate(_rows(source), 1), categorical=categorical)
