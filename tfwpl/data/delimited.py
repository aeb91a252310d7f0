"""Splitting CSV and TSV lines into cells, without letting a stray quote swallow rows."""

import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tfwpl.data.decoding import MAX_ROW_BYTES, too_long
from tfwpl.errors import InputError

Record = tuple[int, list[Any]]  # A line or row number, and its cells.

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 500
_SUSPICIOUS_LINES = 3


class _Lines:
    """Numbered lines that can be put back."""

    def __init__(self, lines: Iterable[tuple[int, str]]) -> None:
        self._lines = iter(lines)
        self.waiting: deque[tuple[int, str]] = deque()

    def take(self) -> tuple[int, str] | None:
        return self.waiting.popleft() if self.waiting else next(self._lines, None)

    def quoted_record(
        self, first: str, **dialect: Any
    ) -> tuple[list[str] | None, list[tuple[int, str]]]:
        """The cells, or None if the quoting is broken; and the further lines that were read."""
        further: list[tuple[int, str]] = []

        def feed() -> Iterator[str]:
            yield first
            size = len(first)
            while size <= MAX_ROW_BYTES and (line := self.take()):
                further.append(line)
                size += len(line[1])
                yield line[1]

        try:
            return next(csv.reader(feed(), strict=True, **dialect)), further
        except csv.Error:
            return None, further


@dataclass
class _Suspects:
    """Quoted cells of several lines that look like separate rows."""

    latest: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=5))
    lead: int = 0  # Their lines, less those of the cells that look like ordinary text.

    def add(self, first: int, last: int, suspicious: bool) -> None:
        self.lead += last - first if suspicious else first - last
        if suspicious:
            self.latest.append((first, last))

    def worth_a_warning(self) -> list[tuple[int, int]]:
        """Where texts of several lines are usual, a few will look like rows by chance."""
        return list(self.latest) if self.lead >= 0 else []


def _plain_cells(line: str, delimiter: str) -> list[str]:
    line = line.rstrip("\r\n\x1a")
    return line.split(delimiter) if line else []


def _records(
    numbered: Iterable[tuple[int, str]],
    delimiter: str,
    width: int | None,
    on_stray: Callable[[int, list[str], int], None],
    suspects: _Suspects,
) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    lines = _Lines(numbered)
    while taken := lines.take():
        number, line = taken
        plain = _plain_cells(line, delimiter)
        if '"' not in line:
            yield number, plain
            continue
        spaced = (
            delimiter != "\t"
            and f'{delimiter} "' in line
            and not re.search(f'(^|[{delimiter}])"', line)
        )
        cells, further = lines.quoted_record(line, delimiter=delimiter, skipinitialspace=spaced)
        # Two stray quotes can pair up around whole rows. Tabs are rare inside texts, so in a TSV
        # that settles it. Commas are not, so in a CSV it is only a suspicion.
        rest = [text for _, text in further if text.strip()]
        whole = sum(text.count(delimiter) == len(plain) - 1 for text in rest)
        is_whole_row = len(plain) > 1 and len(plain) == (width or len(cells or plain))
        swallowed = is_whole_row and whole > len(rest) / 2
        torn = is_whole_row and len(cells or plain) != len(plain)
        if cells is None or (delimiter == "\t" and (swallowed or torn)):
            on_stray(number, plain, sum(len(text) for _, text in further))
            lines.waiting.extendleft(reversed(further))
            cells = plain
        elif len(rest) >= _SUSPICIOUS_LINES:
            suspects.add(number, further[-1][0], swallowed and whole >= _SUSPICIOUS_LINES)
        yield number, cells


def _usual_width(sample: list[tuple[int, str]], delimiter: str) -> tuple[float, int]:
    """The share of rows with the commonest number of cells above one, and that number."""
    strays: set[int] = set()
    records = list(
        _records(sample, delimiter, None, lambda number, *_: strays.add(number), _Suspects())
    )
    widths = Counter(len(cells) for number, cells in records if len(cells) > 1)
    if not widths:
        return 0.0, 1
    width = max(widths, key=lambda size: (widths[size], size))
    fitting = sum(
        0.75 if number in strays else 1 for number, cells in records if len(cells) == width
    )
    return fitting / sum(bool(cells) for _, cells in records), width


def read_delimited(
    lines: Iterator[str],
    name: str,
    expected: str,
    notes: list[str],
    names: Callable[[list[str]], bool],
) -> tuple[Iterator[Record], str]:
    """The records, and the delimiter: `expected`, unless another fits the file better.

    `names` tells whether a row's cells are the column names being looked for.
    """
    numbered = enumerate(lines, 1)
    sample = list(itertools.islice(numbered, _SAMPLE_LINES))
    candidates = expected + _DELIMITERS.replace(expected, "")
    if sample and (hint := re.fullmatch(r'"?sep=([,;\t|])"?\s*', sample[0][1])):  # Excel's hint.
        candidates, sample = hint[1], sample[1:]

    fits = {delimiter: _usual_width(sample, delimiter) for delimiter in candidates}

    def merit(delimiter: str) -> tuple[bool, float]:
        top = (_plain_cells(line.replace('"', ""), delimiter) for _, line in sample[:20])
        share = fits[delimiter][0]
        return any(len(cells) > 1 and names(cells) for cells in top), share if share > 0.5 else 0.0

    delimiter = max(candidates, key=merit)
    width = fits[delimiter][1] if any(merit(delimiter)) else 1
    strays = [0, 0]  # How many, and the line of the first.

    def on_stray(number: int, cells: list[str], read_ahead: int) -> None:
        if len(cells) != width > 1 and delimiter != "\t":
            if read_ahead > MAX_ROW_BYTES / 2:
                raise too_long(name, f"The quoted cell on line {number:,}")
            raise InputError(
                f"Line {number:,} of {name} has a quote that is not closed. "
                'Inside a quoted cell, write a quote as "".'
            )
        strays[:] = strays[0] + 1, strays[1] or number

    def records() -> Iterator[Record]:
        suspects = _Suspects()
        everything = itertools.chain(sample, numbered)
        for number, cells in _records(everything, delimiter, width, on_stray, suspects):
            # In a file of one column, a delimiter is part of the text.
            yield number, [delimiter.join(cells)] if cells and width == 1 else cells
        if count := strays[0]:
            notes.append(
                f"Kept a stray quote as text on {count:,} line(s), from line {strays[1]:,}."
            )
        notes.extend(
            f"Warning: lines {first:,} to {last:,} of {name} are one quoted cell, but look like "
            "separate rows. Check them for a stray quote."
            for first, last in suspects.worth_a_warning()
        )

    return records(), delimiter
