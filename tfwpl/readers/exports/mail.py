"""E-mails, alone or in an mbox: each one's subject and the words of its body."""

import codecs
import email.policy
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from email.parser import BytesParser
from html.parser import HTMLParser
from typing import IO, Any

from tfwpl.errors import InputError
from tfwpl.readers.containers.decoding import MAX_ROW_BYTES, decode, too_long
from tfwpl.readers.tables import Export, Table, TableRow

_MAX_MESSAGE_BYTES = 2**27  # With its attachments, which are not read.
_COLUMNS = ["message_id", "date", "from", "to", "subject", "body", "labels"]
_LABEL_HEADERS = "x-gmail-labels", "x-keywords", "keywords", "x-label"
_HEADER_BLOCK = re.compile(rb"\s*(?:From .*\n)?((?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++)")
_MAIL_HEADERS = {b"mime-version", b"message-id", b"received", b"content-transfer-encoding"}
# A sender and a date, or no more than an address. A sentence may start with "From" too.
_SEPARATOR = re.compile(
    rb"From (\S* +\w{3},? +(\w{3} +\d+|\d+ \w{3} \d+) +\d+:\d\d.*|\S+@\S+|-|MAILER-DAEMON)?\s*?$",
    re.M,
)
_START = re.compile(rb"(\xef\xbb\xbf)?\s*" + _SEPARATOR.pattern + rb"\n[!-9;-~]+:", re.M)
_QUOTED_FROM = re.compile(rb"(?m)^>(>*From )")
_INLINE_TAGS = {"a", "b", "i", "u", "em", "strong", "span", "font", "small", "sub", "sup", "wbr"}

# Addresses and dates are wanted only as text, and their parsers fail on what spammers write.
_HEADERS: Any = HeaderRegistry()
for _name in ("message-id", "date", "from", "to"):
    _HEADERS.map_to_type(_name, UnstructuredHeader)
_POLICY = email.policy.default.clone(header_factory=_HEADERS)


class _VisibleText(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        self.parts += [" "] * (tag not in _INLINE_TAGS)

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.parts.append(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Outlook's `<![if ...]>`. Some Pythons fail an assertion on one that is malformed."""
        return self.parse_bogus_comment(i)


def _texts(part: Any, encoding: str | None) -> list[str]:
    """Of alternatives, the plain text is read. Of attachments, only forwarded messages are."""
    if part.is_multipart():
        inside = part.get_payload()
        if part.get_content_subtype() != "alternative":
            return [text for each in inside for text in _texts(each, encoding)]
        inside = sorted(inside, key=lambda each: each.get_content_type() != "text/plain")
        return next(filter(None, (_texts(each, encoding) for each in inside)), [])
    # A multipart whose boundary is missing is still a text.
    is_text = part.get_content_type() in ("text/plain", "text/html")
    if part.is_attachment() or not (is_text or part.get_content_maintype() == "multipart"):
        return []
    text = decode(part.get_payload(decode=True), part.get_content_charset(), encoding)
    if part.get_content_subtype() == "html":
        text = " ".join("".join(_VisibleText(text).parts).split())
    return [text.replace("\r\n", "\n").strip()] if text.strip() else []


def _header(message: EmailMessage, name: str, encoding: str | None) -> str:
    """Bytes beyond ASCII, which a header should not have, are read as those of a file are."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    content = raw.encode("ascii", "surrogateescape")
    text = raw if raw.isascii() else decode(content, message.get_content_charset(), encoding)
    return " ".join(str(_HEADERS(name, " ".join(text.split()))).split())


def _cells(content: bytes, where: str, encoding: str | None) -> list[Any]:
    """A message's cells, one for each of `_COLUMNS`."""
    try:
        message: Any = BytesParser(policy=_POLICY).parsebytes(content.lstrip())
        headers = [_header(message, name.replace("_", "-"), encoding) for name in _COLUMNS[:5]]
        body = "\n".join(_texts(message, encoding))
        listed = ",".join(_header(message, name, encoding) for name in _LABEL_HEADERS)
    except (RecursionError, IndexError, AttributeError) as error:
        raise InputError(f"{where} is an e-mail whose MIME structure is broken.") from error
    labels = [label.strip('" ') for label in re.findall(r'\s*"[^"]*"|[^,]+', listed)]
    return [*headers, body, list(filter(None, labels))]


def _byte_lines(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    """A message's parts name their own encodings, but an editor may have saved it with a mark."""
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    stream.read(3 * head.startswith(codecs.BOM_UTF8))
    text = io.TextIOWrapper(stream, "utf-16" if is_wide else "latin-1")
    while line := text.readline(MAX_ROW_BYTES):
        yield line.encode("utf-8" if is_wide else "latin-1")


def _joined(lines: Iterable[bytes], name: str, place: str) -> bytes:
    content = bytearray()
    for line in lines:
        content += line
        if len(content) > _MAX_MESSAGE_BYTES:
            raise too_long(name, place, _MAX_MESSAGE_BYTES)
    return bytes(content)


def _mailbox(lines: Iterator[bytes], name: str, encoding: str | None) -> Iterator[TableRow]:
    """The standard library's `mailbox` would split at any line that starts with "From "."""
    if not _SEPARATOR.match(first := next(itertools.dropwhile(bytes.isspace, lines), b"")):
        raise InputError(f"{name} is no mbox: it does not start with 'From ' and a date.")
    separators = 0

    def message_number(line: bytes) -> int:
        nonlocal separators
        separators += bool(_SEPARATOR.match(line))
        return separators

    for number, own in itertools.groupby(itertools.chain([first], lines), message_number):
        place, after_separator = f"Message {number:,}", itertools.islice(own, 1, None)
        content = _QUOTED_FROM.sub(rb"\1", _joined(after_separator, name, place))
        yield number, _cells(content, f"{place} of {name}", encoding)


def read_mail(
    table: Table, head: bytes, stream: IO[bytes], suffix: str, encoding: str | None
) -> bool:
    """Fill the table if the file's suffix or its headers show that it is mail. False if not."""
    lines, block = _byte_lines(head, stream), _HEADER_BLOCK.match(head[: 2**16])
    names = set(re.findall(rb"(?m)^([^\s:]+):", block[1].lower())) if block else set()
    if suffix in (".mbox", ".mbx") or _START.match(head[: 2**12]):
        table.rows = _mailbox(lines, table.name, encoding)
    elif suffix == ".eml" or (b"from" in names and names & _MAIL_HEADERS):
        content = _joined(lines, table.name, "The e-mail")
        table.rows = iter([(1, _cells(content, table.name, encoding))])
    else:
        return False
    table.columns, table.export = list(_COLUMNS), Export("e-mail", ["subject", "body"], ["labels"])
    return True
