"""Writing rows as CSV that a spreadsheet will not run, or as JSON Lines."""

import contextlib
import csv
import io
import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath, check_writable, replacing
from tfwpl.readers.headers import cell_text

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


@contextlib.contextmanager
def open_output(output: StrPath | None, format: str) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
        return
    path = Path(output)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        # Excel reads a CSV as UTF-8 only if it starts with a byte order mark.
        text = io.TextIOWrapper(
            file, "utf-8-sig" if format == "csv" else "utf-8", "replace", newline=""
        )
        yield text
        text.detach()
