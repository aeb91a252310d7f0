"""Parquet, with the class names that Hugging Face datasets keep in it."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import IO, Any

import pyarrow.parquet
from pyarrow import compute, types

from tfwpl.readers.containers.unpacking import Growth
from tfwpl.readers.tables import Table, unique_names

_ROWS_A_BATCH, _BYTES_A_CELL = 1024, 8
_STRING_TYPES = ("string", "large_string", "binary", "large_binary")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def _cells(column: Any) -> list[Any]:
    """Python has no type for some values, such as a date after the year 9999."""
    unconvertible = pyarrow.ArrowException, ArithmeticError, LookupError, TypeError, ValueError
    with contextlib.suppress(*unconvertible):
        cells = column.to_pylist()
        return [dict(each or ()) for each in cells] if types.is_map(column.type) else cells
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


def _decoded_bytes(array: Any) -> int:
    """A value that a dictionary holds once is copied for each cell that has it."""
    if types.is_dictionary(array.type) and array.type.value_type in _STRING_TYPES:
        return compute.binary_length(array.dictionary).take(array.indices).sum().as_py() or 0
    if types.is_struct(array.type):
        return sum(map(_decoded_bytes, array.flatten()))
    return _decoded_bytes(array.values) if hasattr(array, "values") else array.nbytes


def _batches(stream: IO[bytes], metadata: Any, growth: Growth) -> Iterator[Any]:
    """A few bytes can stand for millions of cells, so sizes are counted before cells are made."""
    leaves, largest = list(metadata.schema), 1
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for place, leaf in enumerate(leaves):
            chunk = group.column(place)
            growth.add_unpacked(chunk.num_values * max(_BYTES_A_CELL, leaf.length))
            growth.add_unpacked(chunk.total_uncompressed_size)
            largest = max(largest, chunk.total_uncompressed_size)
    # No value is larger than its chunk, but a list may repeat one any number of times.
    in_lists = [n for n, leaf in enumerate(leaves) if leaf.max_repetition_level]
    file = pyarrow.parquet.ParquetFile(stream, metadata=metadata, read_dictionary=in_lists)
    for batch in file.iter_batches(batch_size=min(growth.limit // largest, _ROWS_A_BATCH)):
        growth.add_unpacked(sum(map(_decoded_bytes, batch.columns)))
        yield batch


def read_parquet(table: Table, stream: IO[bytes], growth: Growth) -> None:
    file = pyarrow.parquet.ParquetFile(stream)
    names = file.schema_arrow.names
    kept = [place for place, name in enumerate(names) if not _PANDAS_INDEX.fullmatch(name)]
    table.columns = unique_names(names[place] for place in kept)
    table.class_names = _class_names(file.schema_arrow.metadata)
    batches = (map(_cells, b.select(kept).columns) for b in _batches(stream, file.metadata, growth))
    table.rows = enumerate((list(row) for each in batches for row in zip(*each, strict=True)), 1)
