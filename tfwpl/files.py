"""Writing files so that a reader, or a crash, never meets half of one."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tfwpl.errors import InputError

StrPath = str | os.PathLike[str]


_ABANDONED_AFTER_SECONDS = 24 * 3600


def partial_path(folder: Path) -> Path:
    return folder / f".tfwpl-{uuid.uuid4().hex}.partial"


def remove_abandoned(folder: Path) -> None:
    """Clear what killed runs left half-written. Anything recent may belong to a live run."""
    for path in folder.glob(".tfwpl-*.partial"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def check_format(path: Path, header: Any, newest: int) -> None:
    version = header.get("format_version") if isinstance(header, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} was not written by tfwpl: it has no format version.")
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, which is newer than this release reads "
            f"({newest}). Upgrade tfwpl."
        )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` once it is whole."""
    partial = partial_path(path.parent)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    if os.name == "nt":  # Windows flushes neither a folder nor a file opened for reading.
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_writable(folder: Path) -> None:
    """Refuse a folder that could not be created or written to, without creating it."""
    try:
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


def cache_dir() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("TFWPL_CACHE") or user_cache_path("tfwpl"))
