"""Reading a folder of texts, which may have a subfolder or a mailbox for each class."""

import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from tfwpl.console import note
from tfwpl.errors import InputError, listing
from tfwpl.readers.columns import row_texts
from tfwpl.readers.decoding import MAX_ROW_BYTES, read_lines, too_long
from tfwpl.readers.exports.eml import is_mail, read_eml
from tfwpl.readers.exports.mbox import is_mbox, read_mbox
from tfwpl.readers.exports.ris import is_ris, read_ris
from tfwpl.readers.labels import Labels
from tfwpl.readers.minus_one import MARKED, resolve_names
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.rows import LabelledRows
from tfwpl.readers.tables import Table
from tfwpl.readers.unpacking import Growth, TooLarge, content_suffix, peek

_COLLECTION = re.compile(r"(?i)\.(mbox|mbx|ris)(\.(gz|bz2|xz))?$")
_NOT_TEXT = (b"%PDF", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"\xd0\xcf\x11\xe0")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def class_folders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def class_files(folder: Path) -> list[Path]:
    """Mailboxes and RIS files. In a folder with no subfolder, each is a class."""
    paths = (path for path in sorted(folder.iterdir()) if not _is_hidden(path.name))
    return [path for path in paths if path.is_file() and _COLLECTION.search(path.name)]


def _whole_text(lines: Iterable[str], name: str) -> str:
    parts, size = [], 0
    for line in lines:
        parts.append(line)
        if (size := size + len(line)) > MAX_ROW_BYTES:
            raise too_long(name, "The text")
    return "".join(parts)


def _texts_in(
    head: bytes, stream: IO[bytes], path: Path, encoding: str | None, guesses: list[str]
) -> dict[str, str]:
    """A file's texts, by what tells them apart in it."""
    table, suffix = Table(str(path)), content_suffix(path.name)
    if is_mbox(head, suffix):
        read_mbox(table, head, stream, encoding)
    elif is_mail(head, suffix):
        read_eml(table, head, stream, encoding)
    else:
        lines = read_lines(head, stream, table.name, encoding, guesses)
        top = list(itertools.islice(lines, 20))
        if suffix != ".ris" and not is_ris(top):
            return {"": _whole_text(itertools.chain(top, lines), table.name)}
        read_ris(table, itertools.chain(top, lines), ReadingOptions())
    columns = table.export.text_columns
    texts = {f", row {row[0]}": row_texts(table, [row], columns)[0] for row in table.rows}
    return texts if len(texts) > 1 else dict.fromkeys([""], *texts.values())


def _read_file(
    path: Path, encoding: str | None, guesses: list[str], growth: Growth
) -> dict[str, str]:
    """Empty for a file that holds no text."""
    head = b""
    try:
        with path.open("rb") as file:
            head, stream, _ = peek(file, growth)
            if not head.strip() or head.startswith(_NOT_TEXT) or b"\0\0\0\0" in head:
                return {}
            return _texts_in(head, stream, path, encoding, guesses)
    except InputError as error:
        # Not in another encoding, but another kind of file.
        if b"\0" in head and not isinstance(error, TooLarge):
            return {}
        raise
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _texts_of(
    folder: Path, encoding: str | None, notes: list[str], is_wanted: Callable[[Path], bool]
) -> Iterator[tuple[Path, str, str]]:
    """A file's name may be an e-mail's subject, so it is printed, and kept out of `notes`."""
    skipped, guesses, growth = [], [], Growth(folder.name)
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name, guessed = path.relative_to(folder), list[str]()
        if any(map(_is_hidden, name.parts)):
            continue
        texts = _read_file(path, encoding, guessed, growth) if is_wanted(name) else {}
        guesses += [str(name)] * bool(guessed)
        for place, text in (texts or {"": ""}).items():
            if text.strip():
                yield name, name.as_posix() + place, text
            else:
                skipped.append(name.as_posix() + place)
    if guesses:
        note(f"In Windows-1252: {listing(guesses, 3)}.")
        notes.append(f"Read {len(guesses):,} file(s) as Windows-1252.")
    if skipped:
        note(f"Not read: {listing(skipped, 5)}.")
        notes.append(f"Skipped {len(skipped):,} file(s) that are empty, not text, or in no class.")


def read_texts_in(folder: Path, encoding: str | None, notes: list[str]) -> Iterator[list[str]]:
    """Each text's place in the folder, and the text."""
    return ([place, text] for _, place, text in _texts_of(folder, encoding, notes, bool))


def read_folder(folder: Path, options: ReadingOptions) -> LabelledRows:
    files = [] if class_folders(folder) else [path.name for path in class_files(folder)]
    if len(files) < 2 and not class_folders(folder):
        raise InputError(
            f"{folder} has neither a file named train, such as train.csv, nor a subfolder, a "
            "mailbox or a RIS file for each class."
        )
    notes = ["Each file is one class, named after it."] * bool(files)
    found = list(
        _texts_of(
            folder, options.encoding, notes, lambda name: bool(name.parts[1:]) or name.name in files
        )
    )
    named: list[Labels] = [(_COLLECTION.sub("", name.parts[0]),) for name, _, _ in found]
    resolved = resolve_names(named, options, f"The folder {folder.name}")[0]
    kept: list[Any] = [
        (*own, labels) for own, labels in zip(found, resolved, strict=True) if labels != MARKED
    ]
    if len(kept) < len(found):
        notes.append(f"Skipped {len(found) - len(kept):,} text(s) with {MARKED.reason}.")
    places, texts, label_sets = ([own[part] for own in kept] for part in (1, 2, 3))
    return LabelledRows(folder.resolve().name, texts, label_sets, places, notes=notes)
