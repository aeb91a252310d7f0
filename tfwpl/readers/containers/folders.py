"""The files and subfolders of a folder that may be classes."""

import re
from pathlib import Path

_COLLECTION = re.compile(r"(?i)\.(mbox|mbx|ris)(\.(gz|bz2|xz))?$")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def class_folders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def class_files(folder: Path) -> list[Path]:
    """Mailboxes and RIS files. In a folder with no subfolder, each is a class."""
    paths = (path for path in sorted(folder.iterdir()) if not is_hidden(path.name))
    return [path for path in paths if path.is_file() and _COLLECTION.search(path.name)]


def class_name(place: str) -> str:
    """The class of the text at this place: the name of its subfolder, or of its file."""
    subfolder, slash, _ = place.partition("/")
    return _COLLECTION.sub("", subfolder if slash else re.sub(r", row \d+$", "", place))
