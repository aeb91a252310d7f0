"""Finding the public corpora and word vectors on disk, and downloading the missing ones."""

import os
from dataclasses import dataclass
from pathlib import Path

from tfwpl.console import note
from tfwpl.errors import InputError, unknown
from tfwpl.files import StrPath, cache_dir, check_writable


@dataclass(frozen=True)
class Resource:
    file_names: tuple[str, ...]  # A download takes the first; users' copies may have any.
    url: str
    checksum: str


_REUTERS = Resource(
    ("reuters21578.tar.gz",),
    "https://archive.ics.uci.edu/ml/machine-learning-databases/reuters21578-mld/reuters21578.tar.gz",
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


def download(name: str, *, data_dir: StrPath | None = None) -> Path:
    """Return the path of a corpus or of word vectors, downloading the file if it is missing.

    Only downloads are checksummed: a user's copy may be repacked, so its reader checks it.
    """
    if found := find(name, data_dir):
        return found

    import pooch

    resource = RESOURCES[name]
    folder = Path(data_dir) if data_dir else cache_dir()
    file_name = resource.file_names[0]
    check_writable(folder)
    note(f"Downloading {resource.url}")
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(resource.url, resource.checksum, file_name, folder, progressbar=True)
    except (OSError, ValueError) as error:
        if isinstance(error, OSError):
            cause = type(error).__name__ + (f": {error.strerror}" if error.strerror else "")
        else:
            cause = "the checksum does not match"
        raise InputError(
            f"Could not download {name} ({cause}). "
            f"Get {resource.url} some other way and save it as {folder / file_name}."
        ) from error
    return folder / file_name
