"""Taking a file out of its compression or archive, within a limit on how much it may grow."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from tfwpl.errors import InputError

SAMPLE_BYTES = 16 * 2**20
_ALWAYS_ALLOWED, _MOST_GROWTH, _MOST_LAYERS = 16 * 2**20, 500, 4
_PACKED_BYTES_A_READ = 2**13  # What a decompressor has read ahead counts as packed.
_NOT_DATA = re.compile(r"(?i)(^|/)(\.[^./]|__MACOSX|(readme|licen[cs]e)(\.|$)|thumbs\.db|$)")
_COMPRESSIONS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


class TooLarge(InputError):
    """A source is over the limit on unpacked size."""


@dataclass
class Growth:
    """The bytes that were read of one source, and the bytes that they unpacked to."""

    name: str
    packed: int = 0
    unpacked: int = 0

    @property
    def limit(self) -> int:
        return max(_ALWAYS_ALLOWED, _MOST_GROWTH * self.packed)

    def add_packed(self, size: int) -> None:
        self.packed += size

    def add_unpacked(self, size: int) -> None:
        self.unpacked += size
        if self.unpacked >= self.limit:
            raise TooLarge(
                f"{self.name} is over the limit on unpacked size: past {_ALWAYS_ALLOWED >> 20} "
                f"MiB, a file may unpack to {_MOST_GROWTH} times its size. If you trust it, "
                "unpack it or save it as CSV."
            )

    def add_archive(self, archive: zipfile.ZipFile) -> None:
        """`zipfile` reads no more of a member than the size that it declares."""
        self.add_unpacked(sum(member.file_size for member in archive.infolist()))


class Borrowed(io.RawIOBase):
    """A stream that stays open when this is closed. `count` is told the size of each read."""

    def __init__(self, stream: Any, count: Callable = int, most: int | None = None) -> None:
        self._stream, self._count, self._most = stream, count, most

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._count(size := self._stream.readinto(memoryview(buffer)[: self._most]))
        return size


class SourceName(NamedTuple):
    stem: str
    suffix: str  # Of the content, in lower case: ".csv" for "a.CSV.gz".


def source_name(source: Any) -> SourceName:
    """The name of a file or a folder. Whatever is not a path is named "texts"."""
    if not isinstance(source, str | os.PathLike):
        return SourceName("texts", "")
    path = Path(os.fsdecode(source))
    plain = Path(re.sub(r"(?i)(?<=.)\.(gz|bz2|xz|zip)$", "", path.name))
    return SourceName(path.resolve().name if path.is_dir() else plain.stem, plain.suffix.lower())


def archive_members(archive: zipfile.ZipFile) -> list[str] | None:
    """The archive's files, without hidden ones and read-mes. None if it is a workbook."""
    if "[Content_Types].xml" in archive.namelist():
        return None
    if "mimetype" in archive.namelist():
        raise InputError("OpenDocument files are not read. Save the sheet as .xlsx or .csv.")
    if any(each.flag_bits & 1 for each in archive.infolist()):
        raise InputError("The archive has a password. Unpack it first.")
    return [name for name in archive.namelist() if not _NOT_DATA.search(name)]


def peek(
    stream: Any, growth: Growth, size: int = SAMPLE_BYTES, layers: int = 0
) -> tuple[bytes, IO[bytes], int]:
    """The content's first bytes, a stream of all of it, and how many layers of packing it had.

    `layers` counts those that `stream` has come out of already.
    """
    if layers > _MOST_LAYERS:
        raise TooLarge(f"{growth.name} is packed over {_MOST_LAYERS} times. Unpack it first.")
    stream = io.BufferedReader(stream, size)
    head = stream.peek()
    for mark, unpack in _COMPRESSIONS.items():
        if head.startswith(mark):
            packed = stream if layers else Borrowed(stream, growth.add_packed, _PACKED_BYTES_A_READ)
            return peek(Borrowed(unpack(packed), growth.add_unpacked), growth, size, layers + 1)
    if len(head) == size:  # Cut no character: end at a line, and in UTF-16 at an even length.
        head = head[: head.rfind(b"\n") + 1 or head.rfind(b'"') + 1 or None]
        head = head[: len(head) - len(head) % 2 * (b"\0" in head)]
    return head, stream, layers
