"""Reading a folder that has one subfolder a class and one file a text."""

import zlib
from pathlib import Path

from tfwpl.errors import InputError, listing
from tfwpl.readers.decoding import MAX_ROW_BYTES, peek, read_lines, too_long
from tfwpl.readers.rows import LabelledRows

_NOT_TEXT = (b"%PDF", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"\xd0\xcf\x11\xe0")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def class_folders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _read_text(path: Path, encoding: str | None, guesses: list[str]) -> str | None:
    """None for a file that holds no text."""
    head = b""
    try:
        with path.open("rb") as file:
            head, stream = peek(file)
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


def read_folder(folder: Path, encoding: str | None = None) -> LabelledRows:
    if not class_folders(folder):
        raise InputError(
            f"{folder} has neither a file named train, such as train.csv, nor a subfolder "
            "for each class."
        )
    texts, label_sets, places, skipped = [], [], [], []
    guesses: list[str] = []
    skipped += [p.name for p in sorted(folder.iterdir()) if p.is_file() and not _is_hidden(p.name)]
    for subfolder in class_folders(folder):
        for path in sorted(subfolder.rglob("*")):
            name = path.relative_to(folder)
            if path.is_file() and not any(map(_is_hidden, name.parts)):
                guessed: list[str] = []
                text = _read_text(path, encoding, guessed)
                guesses += [str(name)] * bool(guessed)
                if text and text.strip():
                    texts.append(text)
                    label_sets.append((subfolder.name,))
                    places.append(name.as_posix())
                else:
                    skipped.append(str(name))

    notes = []
    if guesses:
        notes.append(f"Read {len(guesses):,} file(s) as Windows-1252: {listing(guesses, 3)}.")
    if skipped:
        notes.append(
            f"Skipped {len(skipped):,} file(s) that are empty, not text, or in no class: "
            f"{listing(skipped, 5)}."
        )
    return LabelledRows(folder.resolve().name, texts, label_sets, places, notes=notes)
