"""CSV and TSV: CleverCSV finds the delimiter, and the standard library's reader splits cells."""

import csv
import itertools
import re
import statistics
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import clevercsv

from tfwpl.errors import InputError
from tfwpl.readers.decoding import MAX_ROW_BYTES
from tfwpl.readers.tables import SAMPLE_ROWS, Row, Table

_DELIMITERS = ",;\t|"
IsHeader = Callable[[Sequence[str]], bool]


def _dialect(top: list[str], usual: str, is_header: IsHeader) -> tuple[str, int]:
    """The delimiter and the number of columns. In one column, a delimiter is part of the text."""
    for line, delimiter in itertools.product(top[:20], usual + _DELIMITERS):
        if delimiter in line and is_header(cells := line.replace('"', "").split(delimiter)):
            return delimiter, len(cells)
    sample = re.sub(r'[^,;\t|"\r\n]{9,}|\0', "text", "".join(top))[:8000]
    sniffed = clevercsv.Sniffer().sniff(sample, delimiters=list(_DELIMITERS))
    candidates = "\t" * (usual == "\t") + getattr(sniffed, "delimiter", "") + usual
    for delimiter in candidates:
        widths = [len(cells) for cells in csv.reader(top, delimiter=delimiter) if cells]
        for width, rows in Counter(widths).most_common(1):
            if width > 1 and rows > len(widths) / 2:
                return delimiter, width
    return usual, 1


def _check_pairing(table: Table, lines: list[str], number: int, delimiter: str, width: int) -> None:
    """Two stray quotes can pair up around whole rows. In a TSV it is sure: texts have few tabs."""
    fits = (line.count(delimiter) + 1 == width > 1 for line in lines if not line.isspace())
    if delimiter == "\t" and next(fits) and statistics.mean([*fits, 0]) >= 0.5:
        raise csv.Error
    if delimiter != "\t" and len(lines) > 3:
        table.saw_long_cell(number, number + len(lines) - 1, like_rows=all(fits))


def read_delimited(
    table: Table, lines: Iterator[str], usual: str, is_header: IsHeader
) -> tuple[Iterator[Row], str]:
    """The cells by line number, and the delimiter: `usual`, unless the file shows another."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    waiting, taken = deque(itertools.islice(lines, SAMPLE_ROWS)), list[str]()
    if hint := waiting and re.fullmatch(r'"?sep=([,;\t|])"?\s*', waiting[0]):  # Excel's.
        usual, _ = hint[1], waiting.popleft()
    delimiter, width = _dialect(list(waiting), usual, is_header)
    spaced = bool(re.search(f'[{delimiter}] "[^"{delimiter}\r\n]', "".join(waiting)))  # a, "b"
    spaced &= delimiter != "\t" and width > 1

    def feed() -> Iterator[str]:
        while line := waiting.popleft() if waiting else next(lines, ""):
            taken.append(line)
            yield line

    def records(number: int) -> Iterator[Row]:
        reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        while True:
            try:
                for cells in reader(feed()):
                    if len(taken) > 1:
                        _check_pairing(table, taken, number, delimiter, width)
                    yield number, cells if width > 1 or not cells else [delimiter.join(cells)]
                    number += len(taken)
                    taken.clear()
                return
            except csv.Error as error:  # Take the first line as it stands, and go on from the next.
                cells = taken[0].rstrip("\r\n\x1a").split(delimiter, -(width > 1))
                if len(cells) != width and delimiter != "\t":
                    raise InputError(
                        f"Line {number:,} of {table.name} has a quote that is not closed ({error})."
                        ' Inside a quoted cell, write a quote as "".'
                    ) from error
                table.count("Kept a stray quote as text in", "", number)
                yield number, cells
                waiting.extendleft(reversed(taken[1:]))
                number += 1
                taken.clear()

    return records(1 + bool(hint)), delimiter
