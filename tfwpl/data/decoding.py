"""From bytes to lines of text, whichever way the file was saved."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from typing import IO, Any

from tfwpl.errors import InputError

MAX_ROW_BYTES = 16 * 2**20
_SAMPLE_BYTES = 2**18
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Bytes that do not decode arrive as lone surrogates, and are then read as Windows-1252.
_STRAY_BYTES = {
    0xDC00 + b: bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(128, 256)
}
_STRAY = re.compile("[\udc80-\udcff]")


class _Rejoined(io.RawIOBase):
    """A stream with the bytes already read from it put back, as a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


def _peek(stream: Any) -> tuple[bytes, IO[bytes]]:
    head = stream.read(_SAMPLE_BYTES)
    return head, io.BufferedReader(_Rejoined(head, stream))


def unzipped(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """The first bytes of the content, and a stream of all of it, out of gzip if it is in it."""
    head, stream = _peek(stream)
    return _peek(gzip.GzipFile(fileobj=stream)) if head.startswith(b"\x1f\x8b") else (head, stream)


def _unicode_form(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 20 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def is_binary(head: bytes) -> bool:
    controls = len(re.findall(rb"[\x00-\x08\x0e-\x19]", head))
    return controls > max(len(head) / 20, 8) and not _unicode_form(head)


def guess_encoding(head: bytes, name: str) -> str:
    if form := _unicode_form(head):
        return form
    if is_binary(head):
        raise InputError(f"{name} is not a text file.")

    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    strays = len(_STRAY.findall(text))
    if (
        strays > 20
        and len(re.findall(rb"[\x80-\xff]{3}", head)) > strays / 10
        and (strays > len(re.findall("[^\x00-\x7f]", text)) / 4)
    ):
        # Western languages seldom have three accented letters in a row; other scripts do.
        raise InputError(
            f"{name} is not in UTF-8, UTF-16 or Windows-1252. "
            "Name its encoding with --encoding, such as cp1251, gbk or shift_jis."
        )
    return "cp1252" if strays > len(re.findall("[^\x00-\x7f]", text)) / 2 else "utf-8"


def too_long(name: str, place: str) -> InputError:
    return InputError(f"{place} of {name} is over the limit of {MAX_ROW_BYTES // 2**20} MiB a row.")


def read_lines(
    head: bytes, stream: IO[bytes], name: str, encoding: str | None, notes: list[str]
) -> Iterator[str]:
    """Lines with their endings. A guess that could be wrong is added to `notes`."""
    chosen = encoding or guess_encoding(head, name)
    lenient = not encoding and not chosen.startswith(("utf-16", "utf-32"))
    try:
        text = io.TextIOWrapper(
            stream, chosen, "surrogateescape" if lenient else "strict", newline=""
        )
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}.") from error

    guess = f"{name} is not UTF-8, and was read as Windows-1252. If that is wrong, give --encoding."
    if chosen == "cp1252" and not encoding:
        notes.append(guess)
    number = 0
    try:
        while line := text.readline(MAX_ROW_BYTES + 1):
            number += 1
            if len(line) > MAX_ROW_BYTES / 4 and len(line.encode(errors="replace")) > MAX_ROW_BYTES:
                raise too_long(name, f"Line {number:,}")
            if not line.isascii():
                line = line.removeprefix("\ufeff")  # Joined files have a mark each.
                if _STRAY.search(line):
                    line = line.translate(_STRAY_BYTES)
                    if guess not in notes:
                        notes.append(guess)
            yield line
    except UnicodeError as error:
        raise InputError(f"{name} is not valid {chosen} after line {number:,}.") from error
