"""Writing rows to standard output or to a file, in the format that its name says."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tfwpl.errors import InputError, check_choice, listing
from tfwpl.files import StrPath, check_writable, replacing
from tfwpl.readers.containers.unpacking import source_name
from tfwpl.readers.tables import unique_names
from tfwpl.reports.row_formats import (
    BINARY_WRITERS,
    TEXT_WRITERS,
    Records,
    as_text,
    check_sheet_can_be_rewritten,
)

_FORMATS = [*TEXT_WRITERS, *BINARY_WRITERS]
_BY_SUFFIX = {**{f".{name}": name for name in _FORMATS}, ".ndjson": "jsonl", ".pq": "parquet"}
_NOT_WRITTEN = {".xls", ".xlsm", ".ods", ".feather", ".arrow", ".orc", ".pkl", ".ris", ".mbox"}
_PACKERS: dict[str, Any] = {
    ".gz": lambda file, mode: gzip.GzipFile("", mode, fileobj=file),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def _writable(output: Any) -> Path:
    if (path := Path(output)).is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    check_writable(path.parent)
    return path


class RowOutput:
    """Where rows go, and in which format. Both are checked before any work."""

    def __init__(self, output: StrPath | None, format: str | None) -> None:
        self._path = None if output in (None, "-") else _writable(output)
        name = self._path.name.lower() if self._path else ""
        self._format = format or _BY_SUFFIX.get(source_name(name).suffix, "csv")
        check_choice("format", self._format, _FORMATS)
        self._pack = _PACKERS.get(Path(name).suffix)
        if (
            name.endswith((".zip", ".zst"))
            or (not format and source_name(name).suffix in _NOT_WRITTEN)
            or (self._pack and self._format in BINARY_WRITERS)
        ):
            raise InputError(
                f"Cannot write a file such as {name}. The formats are {listing(_FORMATS)}, and "
                "those of text may end in .gz, .bz2 or .xz."
            )
        if self._format in BINARY_WRITERS and not self._path:
            raise InputError(f"The format {self._format} needs a file. Name one with --output.")

    def check_is_not(self, source: Any) -> None:
        """For an output that has only some of the source's rows."""
        is_file = isinstance(source, str | os.PathLike) and Path(source).exists()
        if is_file and self._path and self._path.exists() and self._path.samefile(source):
            raise InputError(f"Writing to {self._path} would replace its rows with a few of them.")

    def check_can_rewrite(self, longest_cell: int) -> None:
        """For a file that is read back and written again, which must lose nothing."""
        if self._path and self._format == "xlsx":
            check_sheet_can_be_rewritten(self._path, longest_cell)

    @property
    def can_append(self) -> bool:
        return bool(self._path and not self._pack and self._format in ("csv", "tsv", "jsonl"))

    def append(self, columns: Sequence[str], records: Records) -> None:
        """Add rows to what `write` wrote, in one write, and see them onto the disk."""
        assert self._path and self.can_append
        texts = io.StringIO(newline=""), io.StringIO(newline="")
        for text, batch in zip(texts, ([], records), strict=True):
            TEXT_WRITERS[self._format](text, columns, [batch])
        header, whole = (text.getvalue() for text in texts)
        with self._path.open("ab") as file:
            file.write(whole.removeprefix(header).encode(errors="replace"))
            file.flush()
            os.fsync(file.fileno())

    def write(self, columns: Sequence[str], batches: Iterable[Records]) -> None:
        """A file is written whole or not at all. Standard output gets each batch as it comes."""
        if not self._path:
            return TEXT_WRITERS[self._format](sys.stdout, columns, batches)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._path) as file:
            if self._format in BINARY_WRITERS:
                return BINARY_WRITERS[self._format](file, columns, batches)
            packing = self._pack(file, "wb") if self._pack else contextlib.nullcontext(file)
            with packing as packed, as_text(packed, self._format) as text:
                return TEXT_WRITERS[self._format](text, columns, batches)


class RowList:
    """Some of a source's rows with added columns. Where they go is checked before any work."""

    def __init__(self, output: StrPath | None, format: str | None, source: Any) -> None:
        self._output = RowOutput(output, format)
        self._is_written = output is not None
        self._output.check_is_not(source)

    def give(
        self, columns: Sequence[str], added: Sequence[str], rows: Sequence[tuple[dict, Sequence]]
    ) -> pd.DataFrame:
        """Write and return the rows. Each is a record from the source, and its `added` cells."""
        columns = list(dict.fromkeys([*columns, *(name for record, _ in rows for name in record)]))
        header = unique_names([*columns, *added])
        records = [r | dict(zip(header[len(columns) :], more, strict=True)) for r, more in rows]
        if self._is_written:
            self._output.write(header, [records])
        return pd.DataFrame(records, columns=header)
