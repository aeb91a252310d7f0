"""What the built-in corpora share: reading an archive, and making rows of its documents."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tfwpl.errors import InputError
from tfwpl.readers.corpus import Corpus, flag_matrix
from tfwpl.rows import Rows


class Document(NamedTuple):
    place: str
    text: str
    labels: list[str]


def as_rows(documents: list[Document], labels: list[str]) -> Rows:
    """The documents as rows. Any label that is not in `labels` is dropped."""
    places, texts, label_sets = zip(*documents, strict=True)
    flags = flag_matrix(label_sets, {label: column for column, label in enumerate(labels)})
    return Rows.of(texts, flags, places)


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


def published_corpus(
    name: str, path: Path, halves: list[list[Document]], labels: list[str], sizes: tuple[int, int]
) -> Corpus:
    """Refuses an archive that is not the corpus, and warns if its halves have other `sizes`."""
    if not all(halves):
        raise InputError(f"{path} does not hold the corpus: it has no training or no test texts.")
    train, test = (as_rows(half, labels) for half in halves)
    warning = (
        f"Warning: {path.name} has {len(train):,} training and {len(test):,} test texts, where the "
        f"published corpus has {sizes[0]:,} and {sizes[1]:,}."
    )
    return Corpus(name, labels, train, test, notes=[warning] * ((len(train), len(test)) != sizes))
