"""CSV and TSV: CleverCSV finds the delimiter, and Arrow or `csv.reader` splits the cells."""

import csv
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator

import clevercsv

from tfwpl.errors import InputError
from tfwpl.readers.containers.decoding import MAX_ROW_BYTES, Lines
from tfwpl.readers.formats.arrow_csv import arrow_chunks
from tfwpl.readers.formats.header_row import name_columns
from tfwpl.readers.headers import TEXT_NAMES, has_names, name_key
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import SAMPLE_ROWS, Table, TableRow

_DELIMITERS = ",;\t|"
_ALL_QUOTED = re.compile(r'"[^"]*"([,;\t]"[^"]*")+\s*')
_R_CELL = r'(?:"(?:[^"\\]|\\.)*+"|[-+.:\deE]+|NA|NaN|TRUE|FALSE)'
_R_ROW = re.compile(rf"{_R_CELL}( {_R_CELL})*+\s*")


def is_spaced(top: list[str]) -> bool:
    """Whether the lines are those of R's `write.table`: quoted cells, with spaces between."""
    filled = [line for line in top if line.strip()]
    fitting = [line for line in filled if _R_ROW.fullmatch(line)]
    is_parted = any(re.search(r'^("[^"]*"|[\d.]+) "|" [\d.NTF]+\w*\s*$', line) for line in fitting)
    return is_parted and bool(_R_ROW.fullmatch(filled[0])) and len(fitting) >= len(filled) / 5


def _from_r(line: str) -> str:
    """R writes a gap as a bare NA. It escapes a quote with a backslash, but not a backslash."""
    if "NA" in line and _R_ROW.fullmatch(line):
        line = re.sub(_R_CELL, lambda cell: '""' if cell[0] == "NA" else cell[0], line)
    return line.replace('\\"', '""')


def _are_sentences(rows: list[list[str]], options: ReadingOptions) -> bool:
    """Whether the cells that a comma or a semicolon made are parts of one text a row."""
    names = {*TEXT_NAMES, *map(name_key, options.header_names)}
    if len(rows[0]) == 1 and name_key(rows[0][0]) in names:
        return options.texts_only
    wide, widths = [row for row in rows if row[1:]], Counter(map(len, rows))
    is_told = any(map(str.isdecimal, options.text_column)) or (options.header and rows[0][1:])
    numbered = [str(n) for n in range(1, len(wide[0]) + 1)]
    as_trained = len(widths) == 1 and options.trained.all_columns == numbered
    has_ids = all(re.fullmatch(r"\S*\d\S*", row[0]) for row in wide[1:] or wide)
    if not options.texts_only or is_told or as_trained or has_ids:
        return False
    # After a comma in a sentence comes a space, or the rest of a number.
    spaced = statistics.mean(bool(re.match(r" |\d{3}\W", cell)) for row in wide for cell in row[1:])
    from_first_wide = Counter(map(len, rows[rows.index(wide[0]) :]))
    return spaced >= 0.8 or max(from_first_wide.values()) < 0.8 * from_first_wide.total()


def _dialect(top: list[str], usual: str, options: ReadingOptions) -> tuple[str, int]:
    """The delimiter and the number of columns. In one column, a delimiter is part of the text."""
    if usual == " ":
        return usual, max(map(len, csv.reader(top[:20], delimiter=usual)))
    for line, delimiter in itertools.product(top[:20], usual + _DELIMITERS):
        cells = line.replace('"', "").split(delimiter)
        if cells[1:] and has_names(cells, options.header_names):
            return delimiter, len(cells)
    sample = re.sub(r'[^,;\t|"\r\n]{9,}|\0', "text", "".join(top)[:200_000])[:8000]
    sniffed = clevercsv.Sniffer().sniff(sample, delimiters=list(_DELIMITERS))
    candidates = "\t" * (usual == "\t") + getattr(sniffed, "delimiter", "") + usual
    for delimiter in candidates:
        rows = list(filter(None, csv.reader(top, delimiter=delimiter)))
        for width, count in Counter(map(len, rows)).most_common(1):
            is_table = width > 1 and count > len(rows) / 2
            if is_table and not (delimiter in ",;" and _are_sentences(rows, options)):
                return delimiter, width
    return usual, 1


def _check_pairing(table: Table, lines: list[str], number: int, delimiter: str, width: int) -> None:
    """Two stray quotes can pair up around whole rows. In a TSV it is sure: texts have few tabs."""
    fits = (line.count(delimiter) + 1 == width > 1 for line in lines if not line.isspace())
    if delimiter == "\t" and next(fits) and statistics.mean([*fits, 0]) >= 0.5:
        raise csv.Error
    if width == 1:  # Nothing tells a stray quote here.
        table.count("Read a quoted text of several lines in", "", number)
    elif delimiter != "\t" and len(lines) > 3:
        table.saw_long_cell(number, len(lines) - 1, like_rows=all(fits))


def _rows(
    table: Table, lines: Lines, delimiter: str, width: int, spaced: bool
) -> Iterator[TableRow]:
    taken: list[str] = []  # The lines of the row that is being read.
    as_csv: Callable[[str], str] = _from_r if delimiter == " " else str

    def feed() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            table.bare_na_is_gap = table.bare_na_is_gap and '"NA"' not in line
            yield as_csv(line)

    while True:
        try:
            reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
            for cells in reader:
                number = lines.number - len(taken) + 1
                if len(taken) > 1:
                    _check_pairing(table, taken, number, delimiter, width)
                taken.clear()
                yield number, cells if width > 1 or not cells else [delimiter.join(cells)]
            return
        except csv.Error as error:  # Take the first line as it stands, and go on from the next.
            lines.put_back(taken[1:])
            cells = as_csv(taken[0]).rstrip("\r\n\x1a").split(delimiter, -(width > 1))
            if len(cells) != width and delimiter != "\t":
                raise InputError(
                    f"Line {lines.number:,} of {table.name} has a quote that is not closed "
                    f'({error}). Inside a quoted cell, write a quote as "".'
                ) from error
            table.count("Kept a stray quote as text in", "", lines.number)
            taken.clear()
            yield lines.number, cells


def read_delimited(table: Table, lines: Lines, options: ReadingOptions, usual: str = ",") -> None:
    """A row's number is its first line. The delimiter is `usual`, unless the file shows another."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    top = [_from_r(line) if usual == " " else line for line in lines.top(SAMPLE_ROWS)]
    if hint := top and re.fullmatch(r'"?sep=([,;\t|])"?\s*', top[0]):  # Excel's.
        usual, top, _ = hint[1], top[1:], next(lines)
    delimiter, width = _dialect(top, usual, options)
    spaced = bool(re.search(f'[{delimiter}] "[^"{delimiter}\r\n]', "".join(top)))  # a, "b"
    spaced &= delimiter not in "\t " and width > 1
    table.bare_na_is_gap = bool(top and _ALL_QUOTED.fullmatch(top[0]))
    table.rows = _rows(table, lines, delimiter, width, spaced)
    name_columns(table, options, delimiter)
    if len(table.columns) == width > 1 and delimiter != " " and not spaced:
        table.arrow_chunks = arrow_chunks(table, lines, delimiter)
