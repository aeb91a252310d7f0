"""Reading a folder that has one subfolder a class and one file a text."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from tfwpl.errors import InputError, listing
from tfwpl.readers.decoding import MAX_ROW_BYTES, read_lines, too_long
from tfwpl.readers.rows import LabelledRows
from tfwpl.readers.unpacking import Growth, peek

_NOT_TEXT = (b"%PDF", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"\xd0\xcf\x11\xe0")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def class_folders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _read_text(path: Path, encoding: str | None, guesses: list[str], growth: Growth) -> str | None:
    """None for a file that holds no text."""
    head = b""
    try:
        with path.open("rb") as file:
            head, stream, _ = peek(file, growth)
            if head.startswith(_NOT_TEXT) or b"\0\0\0\0" in head:
                return None
            lines, size = [], 0
            for line in read_lines(head, stream, str(path), encoding, guesses):
                lines.append(line)
                if (size := size + len(line)) > MAX_ROW_BYTES:
                    raise too_long(str(path), "The text")
            return "".join(lines)
    except InputError:
        if b"\0" in head:  # Not in another encoding, but another kind of file.
            return None
        raise
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def read_texts_in(
    folder: Path, encoding: str | None, notes: list[str], loose: bool
) -> Iterator[tuple[Path, str]]:
    """Each file's text, by its path in the folder. Those in no subfolder count if `loose`."""
    skipped, guesses, growth = [], [], Growth(folder.name)
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name, guessed = path.relative_to(folder), list[str]()
        if any(map(_is_hidden, name.parts)):
            continue
        text = _read_text(path, encoding, guessed, growth) if loose or name.parts[1:] else None
        guesses += [str(name)] * bool(guessed)
        if text and text.strip():
            yield name, text
        else:
            skipped.append(str(name))
    if guesses:
        notes.append(f"Read {len(guesses):,} file(s) as Windows-1252: {listing(guesses, 3)}.")
    if skipped:
        notes.append(
            f"Skipped {len(skipped):,} file(s) that are empty, not text, or in no class: "
            f"{listing(skipped, 5)}."
        )


def read_folder(folder: Path, encoding: str | None = None) -> LabelledRows:
    if not class_folders(folder):
        raise InputError(
            f"{folder} has neither a file named train, such as train.csv, nor a subfolder for "
            "each class."
        )
    notes: list[str] = []
    texts = dict(read_texts_in(folder, encoding, notes, loose=False))
    labels, places = [name.parts[:1] for name in texts], [name.as_posix() for name in texts]
    return LabelledRows(folder.resolve().name, list(texts.values()), labels, places, notes=notes)
