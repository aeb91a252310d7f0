"""The texts of a folder: one for each text file, e-mail or reference."""

import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from tfwpl.console import note
from tfwpl.errors import InputError, listing
from tfwpl.readers.containers.decoding import MAX_ROW_BYTES, Lines, encoding_of, too_long
from tfwpl.readers.containers.folders import is_hidden
from tfwpl.readers.containers.unpacking import Growth, TooLarge, peek, source_name
from tfwpl.readers.exports.mail import read_mail
from tfwpl.readers.exports.ris import is_ris, read_ris
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import Table

_NOT_TEXT = (b"%PDF", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"\xd0\xcf\x11\xe0")


def _texts(table: Table, head: bytes, stream: IO[bytes], options: ReadingOptions) -> dict[str, str]:
    """A file's texts, keyed by their place in it: ", row 2", or "" for its only text."""
    suffix, encoding = source_name(table.name).suffix, options.encoding
    if not read_mail(table, head, stream, suffix, encoding):
        lines = Lines(stream, table.name, encoding or encoding_of(head, table.name, table.notes))
        if suffix != ".ris" and not is_ris(lines.top()):
            if (text := lines.whole(MAX_ROW_BYTES)) is None:
                raise too_long(table.name, "The text")
            return {"": text}
        read_ris(table, lines, options)
    columns = table.export.text_columns
    texts = {f", row {row[0]}": table.texts([row], columns)[0] for row in table.rows}
    return texts if len(texts) > 1 else dict.fromkeys([""], *texts.values())


def _read_file(table: Table, options: ReadingOptions, growth: Growth) -> dict[str, str]:
    """Empty for a file that holds no text."""
    head = b""
    try:
        with Path(table.name).open("rb") as file:
            head, stream, _ = peek(file, growth)
            if not head.strip() or head.startswith(_NOT_TEXT) or b"\0\0\0\0" in head:
                return {}
            return _texts(table, head, stream, options)
    except InputError as error:
        # Not in another encoding, but another kind of file.
        if b"\0" in head and not isinstance(error, TooLarge):
            return {}
        raise
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {table.name}: {error}.") from error


def texts_in_folder(
    folder: Path, options: ReadingOptions, notes: list[str], is_wanted: Callable[[str], bool] = bool
) -> Iterator[tuple[str, str]]:
    """Each text as `(place, text)`. A file's name may be private, so it is kept out of `notes`."""
    skipped, guesses, growth = [], [], Growth(folder.name)
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name, table = path.relative_to(folder).as_posix(), Table(str(path))
        if any(map(is_hidden, name.split("/"))):
            continue
        texts = _read_file(table, options, growth) if is_wanted(name) else {}
        guesses += [name] * bool(table.notes)
        for place, text in (texts or {"": ""}).items():
            if text.strip():
                yield name + place, text
            else:
                skipped.append(name + place)
    if guesses:
        note(f"In Windows-1252: {listing(guesses, 3)}.")
        notes.append(f"Read {len(guesses):,} file(s) as Windows-1252.")
    if skipped:
        note(f"Not read: {listing(skipped, 5)}.")
        notes.append(f"Skipped {len(skipped):,} file(s) that are empty, not text, or in no class.")
