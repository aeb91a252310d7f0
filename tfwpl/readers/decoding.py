"""From bytes to lines of text."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from tfwpl.errors import InputError

MAX_ROW_BYTES = 16 * 2**20
# Likeliest first. The last two have no mark, and without a NUL would fit any short text.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]
_MOST_BLANK_LINES = 2**20  # A spreadsheet can leave as many.


def too_long(name: str, place: str, limit: int = MAX_ROW_BYTES) -> InputError:
    return InputError(f"{place} of {name} is over the limit of {limit // 2**20} MiB a row.")


def byte_lines(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    """For mail, whose parts name their own encodings. An editor may have saved it with a mark."""
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    stream.read(3 * head.startswith(codecs.BOM_UTF8))
    text = io.TextIOWrapper(stream, "utf-16" if is_wide else "latin-1")
    while line := text.readline(MAX_ROW_BYTES):
        yield line.encode("utf-8" if is_wide else "latin-1")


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


def read_lines(
    head: bytes,
    stream: IO[bytes],
    name: str,
    encoding: str | None,
    notes: list[str],
    longest: int = MAX_ROW_BYTES,
) -> Iterator[str]:
    """Lines with their endings. A guess that could be wrong is added to `notes`."""
    advice = "Name its encoding with --encoding, such as cp1251, gbk or shift_jis."
    if not encoding:
        matches = from_bytes(head, cp_isolation=_ENCODINGS if b"\0" in head else _ENCODINGS[:4])
        fits = [fit for match in matches for fit in match.could_be_from_charset]
        if not (encoding := min(fits, key=_ENCODINGS.index, default=None)):
            raise InputError(f"{name} is not a text file in UTF-8, UTF-16 or cp1252. {advice}")
        if encoding == "cp1252":
            notes.append(f"{name} was read as Windows-1252. If that is wrong, give --encoding.")
    number, blanks = 0, list[str]()
    try:
        text = io.TextIOWrapper(stream, encoding, newline="")
        while line := text.readline(longest + 1):
            number += 1
            if len(line) > longest:
                raise too_long(name, f"Line {number:,}", longest)
            line = line.removeprefix("\ufeff")  # Joined files have a mark each.
            if not line.isspace():
                yield from blanks
                blanks.clear()
                yield line
            elif len(blanks) < _MOST_BLANK_LINES:
                blanks.append(line)  # Held back, so that too many are refused before any is parsed.
            else:
                raise InputError(
                    f"{name} is over the limit of {len(blanks):,} blank lines in a row."
                )
        yield from blanks
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}.") from error
    except UnicodeError as error:
        number += 1 + getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
        raise InputError(f"Line {number:,} of {name} is not {encoding}. {advice}") from error
