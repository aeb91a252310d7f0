"""Writing rows as CSV that a spreadsheet will not run, or as JSON Lines."""

import contextlib
import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from tfwpl.errors import InputError, check_choice, listing
from tfwpl.files import StrPath, check_writable, replacing
from tfwpl.readers.headers import cell_text
from tfwpl.readers.tables import unique_names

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
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def jsonl_writer(file: TextIO, columns: Sequence[str]) -> RowWriter:
    def write(row: dict[str, Any]) -> None:
        file.write(json.dumps(_finite(row), default=cell_text) + "\n")

    return write


WRITERS = {"csv": csv_writer, "jsonl": jsonl_writer}


def _writable(output: Any) -> Path:
    if (path := Path(output)).is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    check_writable(path.parent)
    return path


@contextlib.contextmanager
def open_output(output: StrPath | None, format: str) -> Iterator[TextIO]:
    if output in (None, "-"):
        yield sys.stdout
        return
    path = _writable(output)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        # Excel reads a CSV as UTF-8 only if it starts with a byte order mark.
        text = io.TextIOWrapper(
            file, "utf-8-sig" if format == "csv" else "utf-8", "replace", newline=""
        )
        yield text
        text.detach()


class RowList:
    """Some of a source's rows with added columns. Where they go is checked before any work."""

    def __init__(self, output: StrPath | None, format: str | None, source: Any) -> None:
        by_name = "jsonl" if str(output).lower().endswith((".jsonl", ".ndjson")) else "csv"
        self._output, self._format = output, format or by_name
        check_choice("format", self._format, WRITERS)
        if output not in (None, "-") and (path := _writable(output)).exists():
            is_file = isinstance(source, str | os.PathLike) and Path(source).exists()
            if is_file and path.samefile(source):
                raise InputError(f"Writing to {path} would replace its rows with a few of them.")

    def give(
        self, own: Sequence[str], added: Sequence[str], rows: Sequence[tuple[dict, Sequence]]
    ) -> pd.DataFrame:
        """Each row is a record of its own columns, which keep their names, and its added cells."""
        own = list(dict.fromkeys([*own, *(name for record, _ in rows for name in record)]))
        header = unique_names([*own, *added])
        records = [r | dict(zip(header[len(own) :], more, strict=True)) for r, more in rows]
        if self._output is not None:
            with open_output(self._output, self._format) as stream:
                write = WRITERS[self._format](stream, header)
                for record in records:
                    write(record)
        return pd.DataFrame(records, columns=header)
