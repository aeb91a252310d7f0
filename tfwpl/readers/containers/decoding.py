"""From bytes to lines of text."""

import codecs
import contextlib
import itertools
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from charset_normalizer import from_bytes

from tfwpl.errors import InputError

MAX_ROW_BYTES = 16 * 2**20
# Likeliest first. The last two have no mark, and without a NUL would fit any short text.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]
_MOST_BLANK_LINES = 2**20  # A spreadsheet can leave as many.
_BYTES_A_READ = 2**13  # Few, so that a slow pipe's rows are answered as they come.
_LINE_END = re.compile(rb"\n.|\r[^\n]", re.S)  # With the start of the next line.
_ADVICE = "Name its encoding with --encoding, such as cp1251, gbk or shift_jis."


def too_long(name: str, place: str, limit: int = MAX_ROW_BYTES) -> InputError:
    return InputError(f"{place} of {name} is over the limit of {limit // 2**20} MiB a row.")


def decode(content: bytes, declared: str | None, encoding: str | None) -> str:
    """A part of an e-mail. One message with a wrong charset must not stop a whole mailbox."""
    if not content.isascii():
        with contextlib.suppress(UnicodeError):
            return content.decode()
    if declared not in (None, "us-ascii", "iso-8859-1"):  # Mail programs write cp1252 as these.
        with contextlib.suppress(LookupError, ValueError):
            return content.decode(str(declared), "replace")
    try:
        return content.decode("ascii" if content.isascii() else encoding or "cp1252", "replace")
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}.") from error


def encoding_of(head: bytes, name: str, notes: list[str]) -> str:
    """Guess the encoding from a file's first bytes. A doubtful guess is added to `notes`."""
    # Only if ASCII is among them does the library stop at the first that clearly fits.
    candidates = _ENCODINGS if b"\0" in head else ["ascii", *_ENCODINGS[:4]]
    matches = from_bytes(head, cp_isolation=candidates)
    fits = [fit.replace("ascii", "utf_8") for own in matches for fit in own.could_be_from_charset]
    if not (encoding := min(fits, key=_ENCODINGS.index, default=None)):
        raise InputError(f"{name} is not a text file in UTF-8, UTF-16 or cp1252. {_ADVICE}")
    if encoding == "cp1252":
        notes.append(f"{name} was read as Windows-1252. If that is wrong, give --encoding.")
    return encoding


class Lines(Iterator[str]):
    """A file's lines, with their endings. `number` is that of the last one that was taken."""

    def __init__(self, stream: Any, name: str, encoding: str, longest: int = MAX_ROW_BYTES) -> None:
        try:
            "".encode(encoding)
        except LookupError as error:
            raise InputError(f"There is no encoding {encoding!r}.") from error
        self._stream, self._decoder = stream, codecs.getincrementaldecoder(encoding)()
        self.name, self._encoding, self._longest, self.number = name, encoding, longest, 0
        self._waiting, self._unsplit, self._blanks = deque[str](), bytearray(), 0

    def _read(self, size: int) -> bool:
        """Add to the bytes that are not yet split, in UTF-8. False at the end of the file."""
        content = self._stream.read1(size)
        try:
            text = self._decoder.decode(content, not content)
            self._unsplit += content if self._encoding == "utf_8" else text.encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                valid = error.object[: error.start].decode(error.encoding, "ignore")
                self._unsplit += valid.encode()
            line = self.number + len(self._waiting) + len((self._unsplit + b"?").splitlines())
            message = f"Line {line:,} of {self.name} is not {self._encoding}. {_ADVICE}"
            raise InputError(message) from error
        return bool(content)

    def _split(self) -> bool:
        """Add to the lines that wait. False at the end of the file."""
        size = _BYTES_A_READ
        while (is_more := self._read(size)) and len(self._unsplit) <= 4 * self._longest:
            if _LINE_END.search(self._unsplit):
                break
            size = len(self._unsplit) + 1  # Doubling, so that a long line is searched few times.
        parts = self._unsplit.splitlines(keepends=True)
        self._unsplit = parts.pop() if is_more and parts[1:] else bytearray()
        for part in parts:  # One that is over the limit may be cut inside a character.
            line = part.decode(errors="ignore").removeprefix("\ufeff")  # Joined files have marks.
            self._waiting.append(line)
            self._blanks = self._blanks + 1 if line.isspace() else 0
            if len(line) > self._longest:
                place = f"Line {self.number + len(self._waiting):,}"
                raise too_long(self.name, place, self._longest)
            if self._blanks > _MOST_BLANK_LINES:
                limit = f"{_MOST_BLANK_LINES:,} blank lines in a row"
                raise InputError(f"{self.name} is over the limit of {limit}.")
        return is_more

    def top(self, count: int = 20) -> list[str]:
        """The next lines, which are not taken. Too many blank ones are refused before any is."""
        while (len(self._waiting) < count or self._blanks >= len(self._waiting)) and self._split():
            pass
        return list(filter(None, itertools.islice(self._waiting, count)))

    def __next__(self) -> str:
        if not (self._waiting or self.top(1)) or not (line := self._waiting.popleft()):
            raise StopIteration
        self.number += 1
        return line

    def put_back(self, lines: list[str]) -> None:
        self._waiting.extendleft(reversed(lines))
        self.number -= len(lines)

    def block(self, size: int) -> bytes:
        """Up to `size` of the next bytes, in UTF-8. They stay until `pass_over` takes them."""
        self._unsplit[:0] = "".join(self._waiting).encode()
        self._waiting.clear()
        self._blanks = 0
        while len(self._unsplit) < size and self._read(size - len(self._unsplit)):
            pass
        return bytes(memoryview(self._unsplit)[:size])

    def pass_over(self, size: int, lines: int) -> None:
        del self._unsplit[:size]
        self.number += lines

    def whole(self, longest: int) -> str | None:
        """All the remaining lines as one text. None if that is longer than `longest`."""
        parts, size = [], 0
        for line in self:
            parts.append(line)
            if (size := size + len(line)) > longest:
                return None
        return "".join(parts)
