"""Reading word vector files through gensim, and caching them in a form that opens at once."""

import gzip
import hashlib
import json
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tfwpl.console import note
from tfwpl.errors import InputError
from tfwpl.files import cache_dir, replacing

_LONGEST_LINE = 1 << 20


def _is_text_row(line: bytes, size: int) -> bool:
    try:
        return len([float(field) for field in line.split()[1:]]) == size
    except ValueError:
        return False


def _parse(path: Path) -> tuple[list[str], np.ndarray]:
    from gensim.models import KeyedVectors

    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            largest = max(archive.infolist(), key=lambda member: member.file_size)
            return _parse(Path(archive.extract(largest, folder)))

    gzipped = magic.startswith(b"\x1f\x8b")
    if gzipped != (path.suffix == ".gz"):  # gensim goes by the name.
        with tempfile.TemporaryDirectory() as folder:
            link = Path(folder) / ("vectors.gz" if gzipped else "vectors")
            link.symlink_to(path.absolute())
            return _parse(link)

    with gzip.open(path) if gzipped else path.open("rb") as stream:
        first, second = stream.readline(_LONGEST_LINE).split(), stream.readline(_LONGEST_LINE)
        if not first:
            raise ValueError("its first line is empty")
        has_header = len(first) == 2 and all(field.isdigit() for field in first)
        rows = None
        if not has_header:  # gensim would take blank lines at the end for vectors.
            stream.seek(0)
            rows = max(number for number, line in enumerate(stream, 1) if not line.isspace())
    vectors = KeyedVectors.load_word2vec_format(
        str(path.absolute()),
        binary=has_header and not _is_text_row(second, int(first[1])),
        no_header=not has_header,
        limit=rows,
        unicode_errors="replace",
    )
    if not vectors.vectors.size or not np.isfinite(vectors.vectors.sum(dtype=np.float64)):
        raise ValueError("it holds no vectors, or values that are not finite")
    return vectors.index_to_key, vectors.vectors


def read_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """The words and vectors of a word2vec (binary or text) or GloVe file, compressed or not."""
    stat = path.stat()
    key = hashlib.sha256(f"{path.resolve()} {stat.st_size} {stat.st_mtime_ns}".encode())
    words_file = cache_dir() / "vectors" / f"{key.hexdigest()[:24]}.json"
    matrix_file = words_file.with_suffix(".npy")
    try:
        return json.loads(words_file.read_bytes()), np.load(matrix_file, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        note(f"Reading {path.name}; later runs will use a cached copy.")

    try:
        words, matrix = _parse(path)
    except (
        OSError,
        ValueError,
        EOFError,
        TypeError,
        MemoryError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(
            f"{path} is not a whole word2vec or GloVe file: {str(error)[:200]}"
        ) from error
    try:
        words_file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(matrix_file) as file:
            np.save(file, matrix)
        with replacing(words_file) as file:
            file.write(json.dumps(words).encode())
    except OSError as error:
        note(f"Could not cache the vectors in {words_file.parent}: {error.strerror}.")
    return words, matrix
