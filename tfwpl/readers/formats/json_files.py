"""JSON Lines, and JSON documents that hold a table."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from tfwpl.errors import InputError
from tfwpl.readers.containers.decoding import Lines
from tfwpl.readers.formats.header_row import name_columns
from tfwpl.readers.headers import TEXT_NAMES, name_key
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import Table, TableRow, unique_names

MAX_DOCUMENT_BYTES = 2**30


def _parsed(text: str) -> Any:
    """The JSON value of the text. An error is returned, not raised."""
    try:
        return json.loads(text.rstrip("\x1a \t\r\n"), strict=False)
    except (ValueError, RecursionError) as error:
        return error


def _record(table: Table, place: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict | str):
        detail = f" ({value.msg})" if isinstance(value, json.JSONDecodeError) else ""
        raise InputError(
            f"{place} of {table.name} is not a JSON object{detail}. Each row is one whole object: "
            "on a line of its own, or in an array."
        )
    return {"text": value} if isinstance(value, str) else value


def _line_rows(table: Table, lines: Iterator[str]) -> Iterator[TableRow]:
    for number, line in enumerate(lines, 1):
        if line.strip("\x1a \t\r\n"):
            yield number, _record(table, f"Line {number:,}", _parsed(line))
        else:
            table.skip("blank", number)


def _records(document: Any, text_names: set[str], may_wrap: bool) -> list[Any] | None:
    """The rows of an array, or of any of pandas's orientations. None if it is a single row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    if all(isinstance(document.get(key), list) for key in ("columns", "data")):
        names = unique_names(map(str, document["columns"]))
        return [dict(zip(names, row, strict=True)) for row in document["data"]]
    if document.keys() == {"name", "index", "data"}:  # A Series.
        return [{str(document["name"] or "text"): text} for text in document["data"]]
    values = list(document.values())
    named = [value for name, value in document.items() if name_key(name) in text_names]
    if not values or any(isinstance(value, str) for value in named):
        return None
    wrapped = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(wrapped) == 1 and not named:
        return wrapped[0] if may_wrap else None
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    if len(lists) == len(values) or any(isinstance(value, list) for value in named):
        if len(set(map(len, lists.values()))) > 1:
            raise ValueError("its columns have different lengths")
        rows = zip(*lists.values(), strict=True)
        return [document | dict(zip(lists, row, strict=True)) for row in rows]
    if all(isinstance(value, dict) for value in values):
        if not named and not all(map(str.isdecimal, values[0])):
            return values
        index = dict.fromkeys(itertools.chain(*values))
        return [{name: column.get(key) for name, column in document.items()} for key in index]
    return None


def _document(table: Table, lines: Lines) -> Any:
    if (text := lines.whole(MAX_DOCUMENT_BYTES)) is None:
        raise InputError(f"{table.name} is over the limit of 1 GiB. Save it as JSON Lines.")
    if isinstance(document := _parsed(text), Exception):
        number, cause = getattr(document, "lineno", 1), getattr(document, "msg", "too deep")
        raise InputError(f"Line {number:,} of {table.name} is not valid JSON ({cause}).")
    return document


def read_json(table: Table, lines: Lines, options: ReadingOptions) -> None:
    """A row's number is its line or, in a document, its position."""
    top: list[str] = []
    while sum(not line.isspace() for line in top[-20:]) < 2 and (line := next(lines, "")):
        top.append(line)
    lines.put_back(top)
    if not (filled := [line for line in top if not line.isspace()]):
        raise InputError(f"{table.name} is empty.")
    opens = filled[0].lstrip()[0]
    is_whole = not isinstance(_parsed(filled[0]), Exception) if filled[1:] else False
    if opens not in "[{" or is_whole:
        table.rows = _line_rows(table, lines)
    else:
        document = _document(table, lines)
        may_wrap = len(filled) > 1 or not re.search(r"\.(jsonl|ndjson)", table.name.lower())
        records = _records(document, {*TEXT_NAMES, *map(name_key, options.header_names)}, may_wrap)
        records = [document] if records is None else records
        if records and all(isinstance(row, list) for row in records):
            table.rows = enumerate(records, 1)
            return name_columns(table, options)
        table.rows = ((n, _record(table, f"Item {n:,}", row)) for n, row in enumerate(records, 1))
    if not (sample := table.sample()):
        raise InputError(f"{table.name} is empty.")
    table.columns = list(dict.fromkeys(key for _, row in sample for key in row))
