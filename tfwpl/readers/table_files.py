"""Telling a file's format, and opening it as a table."""

import contextlib
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tfwpl.errors import InputError, listing
from tfwpl.readers.containers.decoding import MAX_ROW_BYTES, Lines, encoding_of
from tfwpl.readers.containers.unpacking import (
    SAMPLE_BYTES,
    Borrowed,
    Growth,
    archive_members,
    peek,
    source_name,
)
from tfwpl.readers.exports.mail import read_mail
from tfwpl.readers.exports.recognition import recognise_export
from tfwpl.readers.formats.header_row import name_columns
from tfwpl.readers.formats.json_files import MAX_DOCUMENT_BYTES
from tfwpl.readers.formats.parquet import read_parquet
from tfwpl.readers.formats.text_files import TEXT_FORMATS, text_format
from tfwpl.readers.formats.text_folders import texts_in_folder
from tfwpl.readers.formats.workbooks import read_workbook
from tfwpl.readers.in_memory import table_in_memory
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import Table

_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"
_DAMAGE = OSError, EOFError, ValueError, KeyError, SyntaxError, NotImplementedError
_DAMAGED_PACKING = zlib.error, lzma.LZMAError, zipfile.BadZipFile


def _folder(table: Table, folder: Path, options: ReadingOptions) -> None:
    """A row for each text file, e-mail or reference."""
    suffixes = *TEXT_FORMATS, ".parquet", ".xlsx"
    if tables := [p.name for p in folder.rglob("[!.]*") if source_name(p).suffix in suffixes]:
        raise InputError(f"{folder} holds tables ({listing(tables, 3)}). Name the one to read.")
    table.columns = ["file", "text"]
    table.rows = enumerate(texts_in_folder(folder, options, table.notes), 1)


@dataclass
class _Opener:
    """Fills a table from a file, through any layers of packing."""

    table: Table
    options: ReadingOptions
    growth: Growth
    files: contextlib.ExitStack

    def read(self, name: str, source: Any, layers: int = 0) -> None:
        """A binary format is known by its first bytes, and a text format by its suffix."""
        table, options = self.table, self.options
        # A pipe may be slow, and nothing is answered until this much has come.
        size = 2**18 if name == "-" else SAMPLE_BYTES
        head, stream, layers = peek(source, self.growth, size, layers)
        suffix = source_name(name).suffix
        if head.startswith(_OLD_OFFICE) and suffix == ".msg":
            raise InputError(f"{table.name} is in Outlook's own format. Save the e-mail as .eml.")
        if head.startswith(_OLD_OFFICE):
            advice = "Save it as .xlsx or .csv."
            raise InputError(f"{table.name} is an old or encrypted Excel file. {advice}")
        if head.startswith(_ZIP):
            return self._read_zip(self._seekable(stream, layers), layers)
        if head.startswith(_PARQUET) or suffix == ".parquet":
            return read_parquet(table, self._seekable(stream, layers), self.growth)
        if read_mail(table, head, stream, suffix, options.encoding):
            return None
        longest = MAX_DOCUMENT_BYTES if suffix == ".json" else MAX_ROW_BYTES
        encoding = options.encoding or encoding_of(head, table.name, table.notes)
        lines = Lines(stream, table.name, encoding, longest)
        return text_format(lines.top(), suffix)(table, lines, options)

    def _seekable(self, stream: Any, layers: int) -> IO[bytes]:
        """What comes out of a pipe or of packing goes to a temporary file, not into memory."""
        if layers or not stream.seekable():
            copy = self.files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, copy)
            stream = copy
        else:
            stream = stream.detach()  # Its large buffer would be filled again after every seek.
        if not layers:
            self.growth.add_packed(stream.seek(0, os.SEEK_END))
        return stream

    def _read_zip(self, stream: IO[bytes], layers: int) -> None:
        table, archive = self.table, zipfile.ZipFile(stream)
        self.growth.add_archive(archive)
        if (members := archive_members(archive)) is None:
            table.rows = read_workbook(stream, self.options.sheet, table.notes, self.growth)
            return name_columns(table, self.options)
        if len(members) != 1:
            raise InputError(f"{table.name} should hold one table, and holds: {listing(members)}.")
        return self.read(members[0], archive.open(members[0]), layers + 1)


@contextlib.contextmanager
def explaining(name: str) -> Iterator[None]:
    """Turn the errors that libraries raise for a broken file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {error.filename}.") from error
    except _DAMAGE + _DAMAGED_PACKING as error:
        damage = f"it is truncated, corrupt or of another kind ({error})"
        cause = getattr(error, "strerror", "") or damage
        raise InputError(f"Cannot read {name}: {cause}.") from error


@contextlib.contextmanager
def open_table(source: Any, options: ReadingOptions) -> Iterator[Table]:
    """Open a file, standard input for "-", a DataFrame or a list. Rows are read on demand."""
    if not isinstance(source, str | os.PathLike):
        recognise_export(table := table_in_memory(source))
        yield table
        return
    path = None if source == "-" else Path(source)
    table = Table("standard input" if path is None else path.name)

    def explained(rows: Iterable[Any]) -> Iterator[Any]:
        with explaining(table.name):
            yield from rows

    with contextlib.ExitStack() as files:
        with explaining(table.name):
            if path and path.is_dir():
                _folder(table, path, options)
            else:
                stream: Any = path.open("rb") if path else Borrowed(sys.stdin.buffer)
                files.enter_context(stream)
                _Opener(table, options, Growth(table.name), files).read(os.fspath(source), stream)
        table.rows, table.arrow_chunks = explained(table.rows), explained(table.arrow_chunks)
        recognise_export(table)
        yield table
