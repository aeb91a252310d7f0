"""Finding the public corpora and word vectors on disk, and downloading the missing ones."""

import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from tfwpl.console import note
from tfwpl.errors import InputError, unknown
from tfwpl.files import StrPath, cache_dir, check_writable, partial_path

_WAITS = (1, 2, 4)  # Seconds before each new try.


@dataclass(frozen=True)
class Resource:
    file_names: tuple[str, ...]  # A download takes the first; users' copies may have any.
    url: str
    checksum: str


_REUTERS = Resource(
    ("reuters21578.tar.gz",),
    "https://kdd.ics.uci.edu/databases/reuters21578/reuters21578.tar.gz",
    "sha256:3bae43c9b14e387f76a61b6d82bf98a4fb5d3ef99ef7e7075ff2ccbcf59f9d30",
)
RESOURCES = {
    "20newsgroups": Resource(
        ("20news-bydate.tar.gz",),
        "https://ndownloader.figshare.com/files/5975967",
        "sha256:8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
    ),
    "reuters": _REUTERS,
    "reuters-paper": _REUTERS,
    "google-news": Resource(
        (
            "word2vec-google-news-300.gz",
            "GoogleNews-vectors-negative300.bin",
            "GoogleNews-vectors-negative300.bin.gz",
        ),
        "https://github.com/RaRe-Technologies/gensim-data/releases/download/"
        "word2vec-google-news-300/word2vec-google-news-300.gz",
        "md5:a5e5354d40acb95f9ec66d5977d140ef",
    ),
    "google-news-sample": Resource(
        ("word2vec_sample.zip", "GoogleNews-vectors-sample.bin.gz"),
        "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/models/word2vec_sample.zip",
        "md5:d1d1a23377f9ab4c12d77c7a078318ac",
    ),
}


def find(name: str, data_dir: StrPath | None = None) -> Path | None:
    """The first copy in `data_dir`, `TFWPL_DATA` or the user's cache."""
    if name not in RESOURCES:
        raise unknown("download", name, RESOURCES)
    for folder in filter(None, (data_dir, os.environ.get("TFWPL_DATA"), cache_dir())):
        for file_name in RESOURCES[name].file_names:
            if (path := Path(folder) / file_name).is_file():
                return path
    return None


def _retrieve(resource: Resource, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    pooch.retrieve(resource.url, resource.checksum, path.name, path.parent, progressbar=True)
    # It was a temporary file, which only its owner can read.
    (ordinary := partial_path(path.parent)).touch()
    shutil.copymode(ordinary, path)
    ordinary.unlink()


def _cause(error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether it may pass."""
    if (response := getattr(error, "response", None)) is not None and not response.ok:
        status = response.status_code
        return f"HTTP {status} {response.reason}", status >= 500 or status in (408, 429)
    if not isinstance(error, OSError):
        return "the checksum does not match", True
    return type(error).__name__ + (f": {error.strerror}" if error.strerror else ""), not error.errno


def download(name: str, *, data_dir: StrPath | None = None) -> Path:
    """Return the path of a corpus or of word vectors, downloading the file if it is missing.

    Only downloads are checksummed: a user's copy may be repacked, so its reader checks it.
    """
    if found := find(name, data_dir):
        return found

    resource = RESOURCES[name]
    path = (Path(data_dir) if data_dir else cache_dir()) / resource.file_names[0]
    check_writable(path.parent)
    note(f"Downloading {resource.url}")
    for wait in (*_WAITS, None):
        try:
            _retrieve(resource, path)
            break
        except (OSError, ValueError) as error:
            cause, may_pass = _cause(error)
            if wait is None or not may_pass:
                raise InputError(
                    f"Could not download {name} ({cause}). "
                    f"Get {resource.url} some other way and save it as {path}."
                ) from error
            note(f"The download failed ({cause}). Trying again in {wait} s.")
            time.sleep(wait)
    return path
