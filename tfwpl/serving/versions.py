"""A TF Serving base path: numbered version folders that appear whole and are never replaced."""

import errno
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tfwpl.errors import InputError, listing
from tfwpl.files import check_writable, flush_to_disk, partial_path, remove_abandoned
from tfwpl.serving.card import read_card


def _numbered(base: Path) -> list[Path]:
    entries = base.iterdir() if base.is_dir() else ()
    numbered = (path for path in entries if path.name.isascii() and path.name.isdigit())
    return sorted(numbered, key=lambda path: int(path.name))


def _is_version(path: Path) -> bool:
    return (path / "saved_model.pb").is_file()


def versions(base: Path) -> list[Path]:
    """Oldest first, so the last is live."""
    return list(filter(_is_version, _numbered(base)))


def _latest(base: Path) -> Path | None:
    return next(reversed(versions(base)), None)


def _check_name(path: Path) -> None:
    if re.search(r"[\[*?\\]", path.absolute().as_posix()):
        raise InputError(
            f"TensorFlow cannot load a model from {path.absolute()}: it reads [, *, ? and \\ in a "
            "path as a pattern. Use another folder."
        )


def find_version(path: Path) -> Path:
    """A version folder itself, or the highest one in a base path."""
    found = path if _is_version(path) else _latest(path)
    if found is None:
        raise InputError(f"There is no model in {path}. Give a version folder, or its base path.")
    _check_name(found)
    return found


def live_card(base: Path) -> dict[str, Any] | None:
    """The card of the version that TF Serving would serve."""
    return read_card(latest) if (latest := _latest(base)) else None


def check_base(base: Path, labels: Sequence[str] | None) -> None:
    """Refuse a base path where a new version could not go, or would break its callers."""
    _check_name(base)
    check_writable(base)
    if _is_version(base):
        raise InputError(f"{base} is a version folder. Give the base path, {base.parent}.")
    if labels is None or not (latest := _latest(base)):
        return
    if (before := read_card(latest)["labels"]) != list(labels):
        raise InputError(
            f"{latest} has the labels {listing(before)}, and this model has {listing(labels)}. "
            "TF Serving would put it live in that one's place. Choose another --out."
        )


def add_version(base: Path, labels: Sequence[str] | None, write: Callable[[Path], None]) -> Path:
    """Have `write` fill a hidden folder, then give that the next version number."""
    base.mkdir(parents=True, exist_ok=True)
    remove_abandoned(base)
    partial = partial_path(base)
    try:
        partial.mkdir()
        write(partial)
        for path in (*partial.rglob("*"), partial):
            flush_to_disk(path)
        while True:
            taken = _numbered(base)
            check_base(base, labels)
            version = base / str(int(taken[-1].name) + 1 if taken else 1)
            try:
                partial.rename(version)  # Fails, and replaces nothing, if another run was first.
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:
                flush_to_disk(base)
                return version
    finally:
        shutil.rmtree(partial, ignore_errors=True)
