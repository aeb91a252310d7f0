"""Telling a text file's format. The two simplest are read here: fastText, and one text a line."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from tfwpl.readers.containers.decoding import Lines
from tfwpl.readers.exports.ris import is_ris, read_ris
from tfwpl.readers.formats.delimited import is_spaced, read_delimited
from tfwpl.readers.formats.json_files import read_json
from tfwpl.readers.headers import looks_delimited
from tfwpl.readers.labels.spelling import FASTTEXT_MARK
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import Table, TableRow

TextFormat = Callable[[Table, Lines, ReadingOptions], None]
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_MARK}([^\s,]+)(?: ?,)?")


def _fasttext(table: Table, lines: Lines, options: ReadingOptions) -> None:
    def rows() -> Iterator[TableRow]:
        for number, line in enumerate(lines, 1):
            labels, text = _FASTTEXT_LABEL.findall(line), _FASTTEXT_LABEL.sub("", line).strip()
            if labels or (options.texts_only and text):
                yield number, [labels, text]
            else:
                table.skip("no label" if text else "blank", number)

    table.columns, table.rows = ["label", "text"], rows()


def _unnamed(table: Table, lines: Lines, options: ReadingOptions) -> None:
    """For a file whose name does not say what it is."""
    is_told = options.header is not None or any(map(str.isdecimal, options.text_column))
    if is_told or looks_delimited(lines.top(), options.header_names):
        return read_delimited(table, lines, options)
    table.columns = ["text"]
    table.notes.append(f"Read {table.name} as one text a line. For a table, give --header.")
    table.rows = enumerate(([line.rstrip("\r\n")] for line in lines), 1)


TEXT_FORMATS: dict[str, TextFormat] = {
    ".csv": read_delimited,
    **dict.fromkeys((".tsv", ".tab"), partial(read_delimited, usual="\t")),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
}


def text_format(top: list[str], suffix: str) -> TextFormat:
    filled = list(filter(None, map(str.strip, top))) or [""]
    if re.match(r'(\[\s*)?\{\s*"[^"]*"\s*:', "".join(line[:1000] for line in filled[:3])):
        return read_json
    if suffix == ".ris" or (is_ris(top) and suffix not in TEXT_FORMATS):
        return read_ris
    if is_spaced(top):
        return partial(read_delimited, usual=" ")
    words = filled[0].split()
    is_marked = any(map(_FASTTEXT_LABEL.fullmatch, words[:1] + words[-1:]))
    # A table may have a column of such marks, which then holds nothing else.
    is_csv = suffix == ".csv" and re.match(rf"({FASTTEXT_MARK}[^\s,]+ ?)+,\S", filled[0])
    is_tsv = all(
        re.fullmatch(rf"({FASTTEXT_MARK}\S+ ?)+(\t(?!{FASTTEXT_MARK})[^\t]*){{2,}}", line)
        for line in filled
    )
    if is_marked and not (is_csv or is_tsv):
        return _fasttext
    return TEXT_FORMATS.get(suffix, _unnamed)
