"""Reading word vector files and caching them in a form that opens at once."""

import array
import codecs
import contextlib
import gzip
import hashlib
import itertools
import json
import re
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tfwpl.console import note
from tfwpl.errors import InputError
from tfwpl.files import cache_dir, replacing

_LONGEST_LINE = 1 << 20
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan|-?inf")
_FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"
_DAMAGE = OSError, ValueError, EOFError, TypeError, MemoryError, zlib.error, zipfile.BadZipFile


def _numbers_at_the_end(line: bytes) -> int:
    return len(list(itertools.takewhile(_NUMBER.fullmatch, reversed(line.split()[1:]))))


def _parse_text(
    lines: Iterable[bytes], size: int, count: int | None
) -> tuple[list[str], np.ndarray]:
    """gensim would split a word that holds a space, as some of GloVe's do."""
    words, values = list[str](), array.array("f")
    for line in filter(None, map(bytes.rstrip, lines)):
        fields = line.rsplit(None, size)
        word, *numbers = [b"", *fields] if line[:1].isspace() and len(fields) == size else fields
        if len(numbers) != size or (count is None and _numbers_at_the_end(word)):
            raise ValueError(f"vector {len(words) + 1:,} does not have {size} numbers")
        words.append(word.decode(errors="replace"))
        values.extend(map(float, numbers))
    if count not in (None, len(words)):
        raise ValueError(f"it has {len(words):,} of its {count:,} vectors")
    return words, np.frombuffer(values, np.float32).reshape(len(words), size)


def _parse_binary(path: Path, gzipped: bool) -> tuple[list[str], np.ndarray]:
    from gensim.models import KeyedVectors

    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder) / ("vectors.gz" if gzipped else "vectors")  # gensim goes by the name.
        link.symlink_to(path.absolute())
        found = KeyedVectors.load_word2vec_format(str(link), binary=True, unicode_errors="replace")
    return found.index_to_key, found.vectors


def _parse(path: Path) -> tuple[list[str], np.ndarray]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            # fastText's archives also hold a larger .bin, which is a whole model.
            members = [each for each in archive.infolist() if "__MACOSX" not in each.filename]
            best = max(members, key=lambda each: (each.filename.endswith(".vec"), each.file_size))
            return _parse(Path(archive.extract(best, folder)))
    if magic == _FASTTEXT_MODEL:
        raise ValueError("it is a fastText model. Give the .vec file that comes with it")

    gzipped = magic.startswith(b"\x1f\x8b")
    with gzip.open(path) if gzipped else path.open("rb") as stream:
        first = stream.readline(_LONGEST_LINE).removeprefix(codecs.BOM_UTF8)
        if b"\r" in first.strip():
            raise ValueError("its lines end in a carriage return, with no line feed")
        second = stream.readline(_LONGEST_LINE)
        if not re.fullmatch(rb"\s*\d+\s+\d+\s*", first):
            if not (size := _numbers_at_the_end(first)):
                raise ValueError("its first line is no vector")
            return _parse_text(itertools.chain([first, second], stream), size, None)
        count, size = map(int, first.split())
        if _numbers_at_the_end(b"word " + second) >= size:
            return _parse_text(itertools.chain([second], stream), size, count)
    return _parse_binary(path, gzipped)


def _checksum(listed: bytes, matrix: np.ndarray) -> bytes:
    return b"%08x" % zlib.crc32(matrix.data, zlib.crc32(listed + str(matrix.shape).encode()))


def _cached(words_file: Path, matrix_file: Path) -> tuple[list[str], np.ndarray] | None:
    if not words_file.exists():
        return None
    with contextlib.suppress(OSError, ValueError, EOFError, SyntaxError, tokenize.TokenError):
        content, matrix = words_file.read_bytes(), np.load(matrix_file, mmap_mode="r")
        if content[:8] == _checksum(content[8:], matrix):
            return json.loads(content[8:]), matrix
    note(f"Warning: the cached vectors in {matrix_file} are damaged, and will be replaced.")
    return None


def read_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """The words and vectors of a word2vec, GloVe or fastText file, compressed or not."""
    stat = path.stat()
    key = hashlib.sha256(f"{path.resolve()} {stat.st_size} {stat.st_mtime_ns}".encode())
    words_file = cache_dir() / "vectors" / f"{key.hexdigest()[:24]}.words"
    matrix_file = words_file.with_suffix(".npy")
    if found := _cached(words_file, matrix_file):
        return found
    note(f"Reading {path.name}; later runs will use a cached copy.")
    try:
        words, matrix = _parse(path)
        if not matrix.size or not np.isfinite(matrix.sum(dtype=np.float64)):
            raise ValueError("it holds no vectors, or values that are not finite")
    except _DAMAGE as error:
        cause = str(error)[:200]
        raise InputError(f"{path} is not a whole word2vec or GloVe file: {cause}") from error
    try:
        words_file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(matrix_file) as file:
            np.save(file, matrix)
        with replacing(words_file) as file:
            listed = json.dumps(words).encode()
            file.write(_checksum(listed, matrix) + listed)
    except OSError as error:
        note(f"Could not cache the vectors in {words_file.parent}: {error.strerror}.")
    return words, matrix
