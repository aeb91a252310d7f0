"""RIS references, with the screening decisions that ASReview and Rayyan keep in their notes."""

import re
from collections.abc import Iterator
from typing import Any

from tfwpl.errors import InputError
from tfwpl.readers.containers.decoding import MAX_ROW_BYTES, too_long
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import Export, Table, TableRow

_DASH = r"\s{1,2}[-–—]"
_START, _END = re.compile(rf"\s*TY{_DASH}(\s|$)"), re.compile(rf"\s*ER{_DASH}")
_TAG = re.compile(rf"^\s*([A-Z][A-Z0-9]){_DASH}(?:\s|$)")
_KNOWN_START = re.compile(r"\s*TY(  - .+| - [A-Z]{3,})\s*")  # Not a text such as "TY - see you".
# Each column, and the fields of rispy's that may hold it, the usual one first.
_FIELDS = {
    "id": ("id", "accession_number"),
    "title": ("title", "primary_title"),
    "abstract": ("abstract", "notes_abstract"),
    "authors": ("authors", "first_authors"),
    "year": ("year", "publication_year"),
    "journal": ("journal_name", "secondary_title", "alternate_title3"),
    "doi": ("doi",),
    "keywords": ("keywords",),
    "notes": ("notes",),
    "label": ("label",),
    **{f"custom{number}": (f"custom{number}",) for number in range(1, 9)},
}
_DECISION = re.compile(r'ASReview_(relevant|irrelevant)\b|"\s*=>\s*"(Included|Excluded|Maybe)"')
_INCLUDED = {"relevant": 1, "Included": 1, "irrelevant": 0, "Excluded": 0}


def is_ris(top: list[str]) -> bool:
    """Some databases put a few lines of their own above the first reference."""
    return any(map(_KNOWN_START.fullmatch, top)) and sum(bool(_TAG.match(line)) for line in top) > 1


def _included(notes: list[str]) -> int | None:
    """None unless every reviewer made the same decision."""
    decisions = {_INCLUDED.get(a or b) for a, b in _DECISION.findall(" ".join(notes))}
    return decisions.pop() if len(decisions) == 1 else None


def _cells(lines: list[str]) -> list[Any]:
    import rispy

    # rispy needs two spaces before a tag's dash, and otherwise keeps just the first of a repeat.
    tidied = (_TAG.sub(r"\1  - ", line.rstrip()) for line in lines if line.strip())
    parser = rispy.RisParser(list_tags=list(rispy.TAG_KEY_MAPPING), skip_unknown_tags=True)
    (entry,) = parser.parse_lines(tidied)
    cells: dict[str, Any] = {}
    for column, names in _FIELDS.items():
        values: list[str] = next((entry[name] for name in names if any(entry.get(name, ()))), [])
        cells[column] = values if column in ("authors", "keywords") else " ".join(values)
    return [*cells.values(), _included(entry.get("notes", []))]


def references(lines: Iterator[str], name: str) -> Iterator[TableRow]:
    """One at a time: given a whole file, rispy holds it all and drops one that has no end."""
    own: list[str] = []
    first = size = 0
    for number, line in enumerate(lines, 1):
        if _START.match(line):
            if own:
                break
            first, size = number, 0
        elif not own:
            continue
        own.append(line)
        if (size := size + len(line)) > MAX_ROW_BYTES:
            raise too_long(name, f"The reference at line {first:,}")
        if _END.match(line):
            yield first, _cells(own)
            own = []
    if own:
        raise InputError(
            f"The RIS reference at line {first:,} of {name} does not end with 'ER  -'. "
            "Is the file cut off?"
        )
    if not first:
        raise InputError(f"{name} has no RIS reference. Each starts with a line 'TY  -'.")


def read_ris(table: Table, lines: Iterator[str], options: ReadingOptions) -> None:
    table.columns, table.rows = [*_FIELDS, "included"], references(lines, table.name)
    table.export = Export("RIS", ["title", "abstract"], ["included", "label"])
