"""Writing rows as CSV that a spreadsheet will not run, or as JSON Lines."""

import csv
import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TextIO

from tfwpl.data.headers import cell_text
from tfwpl.errors import InputError, listing

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_AFTER_SEMICOLON = re.compile(r";(?=[=+\-@]+[\w(])")  # Many locales' spreadsheets split there.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")

RowWriter = Callable[[dict[str, Any]], None]


def spreadsheet_safe(cell: Any) -> str:
    """An apostrophe keeps a text that looks like a formula from being run as one."""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    text = _AFTER_SEMICOLON.sub(";'", cell_text(cell))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def csv_writer(file: TextIO, columns: Sequence[str]) -> RowWriter:
    # Ending rows with CRLF also makes `csv` quote any cell that holds either character.
    writer, known = csv.writer(file), frozenset(columns)
    writer.writerow(map(spreadsheet_safe, columns))

    def write(row: dict[str, Any]) -> None:
        if not known.issuperset(row):
            raise InputError(
                f"A later row has new fields ({listing(row.keys() - known)}), and the CSV's header "
                "is already written. Use --format jsonl."
            )
        writer.writerow([spreadsheet_safe(row.get(column)) for column in columns])

    return write


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def jsonl_writer(file: TextIO, columns: Sequence[str]) -> RowWriter:
    def write(row: dict[str, Any]) -> None:
        file.write(json.dumps(_finite(row), default=cell_text) + "\n")

    return write


WRITERS = {"csv": csv_writer, "jsonl": jsonl_writer}
