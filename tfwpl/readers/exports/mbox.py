"""A mailbox in one file, as Gmail, Thunderbird and Apple Mail export it."""

import contextlib
import itertools
import mailbox
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tfwpl.errors import InputError
from tfwpl.readers.containers.decoding import byte_lines, too_long
from tfwpl.readers.exports.eml import COLUMNS, EXPORT, MAX_MESSAGE_BYTES, message_cells
from tfwpl.readers.tables import Table, TableRow

# A sender and a date, or no more than an address. A sentence may start with "From" too.
_SEPARATOR = re.compile(
    rb"From (\S* +\w{3},? +(\w{3} +\d+|\d+ \w{3} \d+) +\d+:\d\d.*|\S+@\S+|-|MAILER-DAEMON)?\s*?$",
    re.M,
)
_START = re.compile(rb"(\xef\xbb\xbf)?\s*" + _SEPARATOR.pattern + rb"\n[!-9;-~]+:", re.M)
_QUOTED_FROM = re.compile(rb"(?m)^>(>*From )")


def is_mbox(head: bytes, suffix: str) -> bool:
    return suffix in (".mbox", ".mbx") or bool(_START.match(head[: 2**12]))


def _contents(lines: Iterator[bytes], name: str) -> Iterator[bytes]:
    """`mailbox` needs a path, and splits at any line that starts with "From ". It gets a copy."""
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "mbox")).open("wb") as copy:
            lines = itertools.dropwhile(bytes.isspace, lines)
            if not _SEPARATOR.match(first := next(lines, b"")):
                raise InputError(f"{name} is no mbox: it does not start with 'From ' and a date.")
            copy.write(first)
            for line in lines:
                is_text = line.startswith(b"From ") and not _SEPARATOR.match(line)
                copy.write(b">" + line if is_text else line)
        with contextlib.closing(mailbox.mbox(path)) as box:
            for number, key in enumerate(box.iterkeys(), 1):
                if (
                    len(content := box.get_file(key).read(MAX_MESSAGE_BYTES + 1))
                    > MAX_MESSAGE_BYTES
                ):
                    raise too_long(name, f"Message {number:,}", MAX_MESSAGE_BYTES)
                yield content


def read_mbox(table: Table, head: bytes, stream: IO[bytes], encoding: str | None) -> None:
    def rows() -> Iterator[TableRow]:
        for number, content in enumerate(_contents(byte_lines(head, stream), table.name), 1):
            where = f"Message {number:,} of {table.name}"
            yield number, message_cells(_QUOTED_FROM.sub(rb"\1", content), where, encoding)

    table.columns, table.export, table.rows = list(COLUMNS), EXPORT, rows()
