"""Telling a file's format, and opening it as a table."""

import contextlib
import io
import itertools
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from tfwpl.errors import InputError, listing
from tfwpl.readers.decoding import MAX_ROW_BYTES, read_lines
from tfwpl.readers.delimited import is_spaced, read_delimited
from tfwpl.readers.exports.eml import is_mail, read_eml
from tfwpl.readers.exports.mbox import is_mbox, read_mbox
from tfwpl.readers.exports.recognition import recognise_export
from tfwpl.readers.exports.ris import is_ris, read_ris
from tfwpl.readers.folders import read_texts_in
from tfwpl.readers.grids import fill_from_grid
from tfwpl.readers.headers import looks_delimited
from tfwpl.readers.in_memory import table_in_memory
from tfwpl.readers.json_files import MAX_DOCUMENT_BYTES, read_json
from tfwpl.readers.labels import FASTTEXT_MARK
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.parquet import read_parquet
from tfwpl.readers.tables import Row, Table
from tfwpl.readers.unpacking import SAMPLE_BYTES, Growth, content_suffix, peek
from tfwpl.readers.workbooks import read_workbook

_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    SyntaxError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_MARK}([^\s,]+)(?: ?,)?")
_NOT_DATA = re.compile(r"(?i)(^|/)(\.[^./]|__MACOSX|(readme|licen[cs]e)(\.|$)|thumbs\.db|$)")


class _StandardInput(io.RawIOBase):
    """Closing this leaves the caller's standard input open."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return cast(io.BufferedReader, sys.stdin.buffer).readinto(buffer)


def _delimited(usual: str, table: Table, lines: Iterator[str], options: ReadingOptions) -> None:
    table.rows, delimiter = read_delimited(table, lines, usual, options)
    fill_from_grid(table, options, delimiter)


def _fasttext(table: Table, lines: Iterator[str], options: ReadingOptions) -> None:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            labels, text = _FASTTEXT_LABEL.findall(line), _FASTTEXT_LABEL.sub("", line).strip()
            if labels or (options.texts_only and text):
                yield number, [labels, text]
            else:
                table.skip("no label" if text else "blank", number)

    table.columns, table.rows = ["label", "text"], rows()


def _unnamed(table: Table, lines: Iterator[str], options: ReadingOptions) -> None:
    """For a file whose name does not say what it is."""
    top = list(itertools.islice(lines, 20))
    lines, told = itertools.chain(top, lines), any(map(str.isdecimal, options.text_column))
    if told or options.header is not None or looks_delimited(top, options.header_names):
        return _delimited(",", table, lines, options)
    table.columns = ["text"]
    table.notes.append(f"Read {table.name} as one text a line. For a table, give --header.")
    table.rows = enumerate(([line.rstrip("\r\n")] for line in lines), 1)


def _folder(table: Table, folder: Path, options: ReadingOptions) -> None:
    """A row for each text file, e-mail or reference."""
    suffixes = *TEXT_FORMATS, ".parquet", ".xlsx"
    if tables := [p.name for p in folder.rglob("[!.]*") if content_suffix(p.name) in suffixes]:
        raise InputError(f"{folder} holds tables ({listing(tables, 3)}). Name the one to read.")
    table.columns = ["file", "text"]
    table.rows = enumerate(read_texts_in(folder, options.encoding, table.notes), 1)


def archive_members(archive: zipfile.ZipFile) -> list[str] | None:
    """Its files but hidden ones and a read-me. None if it is a workbook."""
    if "[Content_Types].xml" in archive.namelist():
        return None
    if "mimetype" in archive.namelist():
        raise InputError("OpenDocument files are not read. Save the sheet as .xlsx or .csv.")
    if any(each.flag_bits & 1 for each in archive.infolist()):
        raise InputError("The archive has a password. Unpack it first.")
    return [name for name in archive.namelist() if not _NOT_DATA.search(name)]


TEXT_FORMATS: dict[str, Callable[[Table, Iterator[str], ReadingOptions], None]] = {
    ".csv": partial(_delimited, ","),
    **dict.fromkeys((".tsv", ".tab"), partial(_delimited, "\t")),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
}


def _text_format(
    top: list[str], suffix: str
) -> Callable[[Table, Iterator[str], ReadingOptions], None]:
    filled = list(filter(None, map(str.strip, top))) or [""]
    if re.match(r'(\[\s*)?\{\s*"[^"]*"\s*:', "".join(line[:1000] for line in filled[:3])):
        return read_json
    if suffix == ".ris" or (is_ris(top) and suffix not in TEXT_FORMATS):
        return read_ris
    if is_spaced(top):
        return partial(_delimited, " ")
    words = filled[0].split()
    is_marked = any(map(_FASTTEXT_LABEL.fullmatch, words[:1] + words[-1:]))
    # A table may have a column of such marks, which then holds nothing else.
    is_csv = suffix == ".csv" and re.match(rf"({FASTTEXT_MARK}[^\s,]+ ?)+,\S", filled[0])
    is_tsv = all(
        re.fullmatch(rf"({FASTTEXT_MARK}\S+ ?)+(\t(?!{FASTTEXT_MARK})[^\t]*){{2,}}", line)
        for line in filled
    )
    if is_marked and not (is_csv or is_tsv):
        return _fasttext
    return TEXT_FORMATS.get(suffix, _unnamed)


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
        suffix = content_suffix(name)
        if head.startswith(_OLD_OFFICE) and suffix == ".msg":
            raise InputError(f"{table.name} is in Outlook's own format. Save the e-mail as .eml.")
        if head.startswith(_OLD_OFFICE):
            raise InputError(
                f"{table.name} is an old or encrypted Excel file. Save it as .xlsx or .csv."
            )
        if head.startswith(_ZIP):
            return self._read_zip(self._seekable(stream, layers), layers)
        if head.startswith(_PARQUET) or suffix == ".parquet":
            return read_parquet(table, self._seekable(stream, layers), self.growth)
        if is_mbox(head, suffix):
            return read_mbox(table, head, stream, options.encoding)
        if is_mail(head, suffix):
            return read_eml(table, head, stream, options.encoding)
        longest = MAX_DOCUMENT_BYTES if suffix == ".json" else MAX_ROW_BYTES
        lines = read_lines(head, stream, table.name, options.encoding, table.notes, longest)
        top = list(itertools.islice(lines, 20))
        return _text_format(top, suffix)(table, itertools.chain(top, lines), options)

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
            return fill_from_grid(table, self.options)
        if len(members) != 1:
            raise InputError(f"{table.name} should hold one table, and holds: {listing(members)}.")
        return self.read(members[0], archive.open(members[0]), layers + 1)


@contextlib.contextmanager
def explaining(name: str) -> Iterator[None]:
    """Each format's library has its own ways to say that a file is broken."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {error.filename}.") from error
    except _DAMAGE as error:
        damage = f"it is truncated, corrupt or of another kind ({error})"
        raise InputError(
            f"Cannot read {name}: {getattr(error, 'strerror', '') or damage}."
        ) from error


@contextlib.contextmanager
def open_table(source: Any, options: ReadingOptions) -> Iterator[Table]:
    """Open a file, standard input for "-", a DataFrame or a list. Rows are read on demand."""
    if not isinstance(source, str | os.PathLike):
        recognise_export(table := table_in_memory(source))
        yield table
        return
    path = None if source == "-" else Path(source)
    table = Table("standard input" if path is None else path.name)

    def explained(rows: Iterator[Row]) -> Iterator[Row]:
        with explaining(table.name):
            yield from rows

    with contextlib.ExitStack() as files:
        with explaining(table.name):
            if path and path.is_dir():
                _folder(table, path, options)
            else:
                stream = files.enter_context(path.open("rb")) if path else _StandardInput()
                _Opener(table, options, Growth(table.name), files).read(str(source), stream)
        table.rows = explained(table.rows)
        recognise_export(table)
        yield table
