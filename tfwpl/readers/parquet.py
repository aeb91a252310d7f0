"""Parquet, with the class names that Hugging Face datasets keep in it."""

import contextlib
import json
from collections.abc import Callable
from typing import IO, Any

from tfwpl.readers.layout import Layout
from tfwpl.readers.tables import Table, unique_names


def _cells(column: Any) -> list[Any]:
    """Python has no type for some values, such as a date after the year 9999."""
    import pyarrow

    unconvertible = pyarrow.ArrowException, ArithmeticError, LookupError, TypeError, ValueError
    with contextlib.suppress(*unconvertible):
        cells = column.to_pylist()
        return [dict(each or ()) for each in cells] if pyarrow.types.is_map(column.type) else cells
    with contextlib.suppress(*unconvertible):
        return column.cast(pyarrow.string()).to_pylist()
    return [None] * len(column)


def _names_in(feature: Any) -> list[str] | None:
    if isinstance(feature, list):
        return _names_in(feature[0])
    return _names_in(feature["feature"]) if "feature" in feature else feature.get("names")


def _class_names(metadata: dict[bytes, bytes] | None) -> dict[str, list[str]]:
    features = json.loads((metadata or {}).get(b"huggingface", "{}")).get("info", {})
    found = {column: _names_in(own) for column, own in (features.get("features") or {}).items()}
    return {column: names for column, names in found.items() if isinstance(names, list)}


def read_parquet(table: Table, reopen: Callable[[], IO[bytes]], layout: Layout) -> None:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(reopen())
    table.columns = unique_names(file.schema_arrow.names)
    table.class_names = _class_names(file.schema_arrow.metadata)
    batches = (map(_cells, batch.columns) for batch in file.iter_batches(batch_size=1024))
    table.rows = enumerate((list(row) for each in batches for row in zip(*each, strict=True)), 1)
