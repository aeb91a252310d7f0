"""Finding the header of a CSV or a sheet, if it has one."""

import functools
import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

TEXT_NAMES = frozenset(
    {"text", "texts", "body", "message", "messages", "content", "contents", "review", "reviews"}
    | {"comment", "comments", "description", "sentence", "document", "tweet", "post", "abstract"}
    | {"utterance", "question", "sms", "abstract note"}
)
# Not "source title" or "job title", which name something other than the text.
_TITLED = "article", "document", "paper", "primary", "item", "post", "review", "ticket", "issue"
TITLE_NAMES = frozenset(
    {"subject", "title", "headline", "short description", "subject line"}
    | {f"{thing} title" for thing in _TITLED}
    | {f"{thing} subject" for thing in ("email", "e mail", "mail", "message", "ticket", "case")}
)
LABEL_NAMES = frozenset(
    {"label", "labels", "class", "classes", "category", "categories", "target", "targets", "y"}
    | {"tag", "tags", "topic", "topics", "intent", "sentiment"}
)
_DEEPEST_HEADER = 20


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or type(cell).__name__ == "NAType":  # The second is pandas's missing value.
        return ""
    if isinstance(cell, Real) and cell != cell:
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


@functools.lru_cache(4096)
def name_key(name: str) -> str:
    """Column names match whatever their case, spacing and underscores."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def field(record: dict[str, Any], name: str) -> Any:
    """A cell by its column's name, which a spreadsheet's user may have put in another case."""
    if name in record:
        return record[name]
    key = name_key(name)
    return next((cell for own, cell in record.items() if name_key(own) == key), None)


def has_names(cells: Sequence[str], expected: Sequence[str]) -> bool:
    """Whether the cells hold the expected names, or the usual ones for a text and a label."""
    keys = set(map(name_key, cells))
    named = [name_key(name) for name in expected if not name.isdigit()]
    has_usual = bool(keys & TEXT_NAMES and keys & LABEL_NAMES)
    return has_usual or (bool(named) and keys.issuperset(named))


def looks_delimited(top: list[str], expected: Sequence[str]) -> bool:
    """Whether a file's first lines are a table's. Sentences have commas too, so it takes more."""
    lines = [line.strip("\r\n") for line in top if line.strip()]
    rows = [[cell.strip('" ') for cell in re.split("[,;|\t]", line)] for line in lines]
    return bool(rows) and (
        all("\t" in line for line in lines[:2])
        or lines[0].startswith("sep=")
        or has_names(rows[0], expected)
        or any(
            len(cells) > 1 and has_names(cells, expected) and len(line.split()) <= 2 * len(cells)
            for cells, line in zip(rows, lines, strict=True)
        )
        or (bool(TEXT_NAMES & set(map(name_key, rows[0]))) and len(lines[0].split()) < 5)
    )


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?\d[\d.,]*\s*", cell))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", cell.strip())


def _looks_like_data(row: list[str], below: list[list[str]], lone: bool) -> bool:
    keys = set(map(name_key, row))
    if lone:  # With one column, only a name that we know tells a header from a short text.
        return not keys & (TEXT_NAMES | TITLE_NAMES)
    if [cell.strip() for cell in row] == [str(n) for n in range(len(row))]:  # pandas's default.
        return False
    unlike = [other for other in below if other != row]
    columns = [[other[n] for other in unlike if n < len(other)] for n in range(len(row))]
    pairs = list(zip(row, columns, strict=True))
    if any(name_key(cell) in TEXT_NAMES - set(map(name_key, others)) for cell, others in pairs):
        return False
    for cell, others in pairs:
        if cell.strip() and name_key(cell) in set(map(name_key, others)):
            return True
        if _is_number(cell) and any(map(_is_number, others)):
            return True
        if "9" in _shape(cell) and _shape(cell) in map(_shape, others):  # Such as T-1 above T-2.
            return True
    return not keys & LABEL_NAMES and any(len(cell.split()) > 6 for cell in row)


def _is_heading(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is all short names, above a column of sentences and one of repeated values."""
    columns = [
        [other[n] for other in below if n < len(other) and other[n].strip()]
        for n in range(len(row))
    ]
    return (
        len(below) >= 20
        and all(0 < len(cell.split()) <= 3 for cell in row)
        and any(cells and min(len(cell.split()) for cell in cells) > 3 for cells in columns)
        and any(cells and len(set(cells)) < len(cells) / 5 for cells in columns)
        and not _looks_like_data(row, below, lone=False)
    )


def locate_header(
    rows: list[list[str]], expected: Sequence[str], header: bool | None
) -> tuple[int, bool]:
    """Where the table starts, below any title, and whether that row is a header."""
    top = rows[:_DEEPEST_HEADER]
    filled = Counter(filter(None, map(_filled, rows)))
    usual = max(filled, key=lambda count: (filled[count], count), default=1)
    if header is not False:
        for place, row in enumerate(top):
            is_below_text = any(map(_filled, top[:place]))
            if has_names(row, expected) and (_filled(row) > 1 or not is_below_text):
                return place, True

    # A title fills one cell, or leaves most of a wide table's empty.
    least = 1 if usual == 1 else max(2, math.ceil(usual / 2))
    start = next((place for place, row in enumerate(top) if _filled(row) >= least), 0)
    if header is not False:  # A title can also fill two cells: "Exported by:, Ann".
        for place in range(start + 1, min(start + 4, len(top))):
            if _filled(top[place]) >= usual and _is_heading(top[place], rows[place + 1 :]):
                return place, True
    if header is None:
        header = not _looks_like_data(rows[start], rows[start + 1 :], _filled(rows[start]) == 1)
    if not header and len(rows[0]) >= usual > 1 and _looks_like_data(rows[0], rows[1:], False):
        start = 0  # Not a title, but a row with a blank cell.
    return start, header
