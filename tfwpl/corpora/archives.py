"""Reading a corpus straight from its archive."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tfwpl.errors import InputError
from tfwpl.readers.rows import LabelledRows


class BuiltIn(NamedTuple):
    """A corpus's halves. Its labels are the training half's `declared` ones."""

    train: LabelledRows
    test: LabelledRows | None = None
    default_labels: list[str] | None = None


def archive_texts(path: Path) -> Iterator[tuple[PurePosixPath, str]]:
    """Each file of a .tar.gz, read as Latin-1. Nothing is written to disk."""
    try:
        # Unpacking it whole checks gzip's CRC, which `tarfile` stops short of.
        with tarfile.open(fileobj=io.BytesIO(gzip.decompress(path.read_bytes()))) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield PurePosixPath(member.name), file.read().decode("latin-1")
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise InputError(
            f"{path} is truncated or corrupt ({str(error).splitlines()[0]}). "
            "Delete it and download it again."
        ) from error


def check_sizes(path: Path, found: tuple[int, int], expected: tuple[int, int]) -> list[str]:
    """Refuse an archive that is not the corpus, and return a note if it is only part of it."""
    if not all(found):
        raise InputError(f"{path} does not hold the corpus: it has no training or no test texts.")
    if found == expected:
        return []
    return [
        f"Warning: {path.name} has {found[0]:,} training and {found[1]:,} test texts, where the "
        f"published corpus has {expected[0]:,} and {expected[1]:,}."
    ]
