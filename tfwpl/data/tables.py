"""Opening a user's file, in any supported format, as a stream of named cells."""

import contextlib
import io
import itertools
import json
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from tfwpl.data.decoding import read_lines, unzipped
from tfwpl.data.delimited import Record, read_delimited
from tfwpl.data.headers import TEXT_NAMES, cell_text, has_names, locate_header, name_key
from tfwpl.data.workbooks import read_workbook
from tfwpl.errors import InputError
from tfwpl.files import StrPath

_SAMPLE_ROWS = 500
Row = tuple[int, dict[str, Any]]


class Layout(NamedTuple):
    """What the user says about a file. Whatever is left out is inferred."""

    text_columns: Sequence[str] = ()
    label_columns: Sequence[str] = ()
    label_separator: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass
class Table:
    name: str
    columns: list[str] = field(default_factory=list)
    rows: Iterator[Row] = iter(())
    notes: list[str] = field(default_factory=list)
    _skipped: Counter[str] = field(default_factory=Counter)
    _first_skipped: dict[str, int] = field(default_factory=dict)

    def skip(self, reason: str, number: int) -> None:
        self._skipped[reason] += 1
        self._first_skipped.setdefault(reason, number)

    def report(self) -> list[str]:
        """What was guessed and skipped. It is complete once the rows have been read."""
        return self.notes + [
            f"Skipped {count:,} row{'s' * (count > 1)} of {self.name}: {reason} "
            f"(the first is row {self._first_skipped[reason]:,})."
            for reason, count in self._skipped.items()
        ]


def unique_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        options = (f"{name} ({n})" if n > 1 else name for n in itertools.count(1))
        taken[next(option for option in options if option not in taken)] = None
    return list(taken)


def _used_width(cells: Sequence[Any]) -> int:
    return max((n for n, cell in enumerate(cells, 1) if cell_text(cell).strip()), default=0)


def _fill_from_grid(
    table: Table, records: Iterator[Record], layout: Layout, joiner: str | None
) -> None:
    """`joiner` is the file's delimiter; a sheet has none, so its cells cannot have slipped."""
    sample = list(itertools.islice(records, _SAMPLE_ROWS))
    texts = [list(map(cell_text, cells)) for _, cells in sample]
    if not any(map(_used_width, texts)):
        raise InputError(f"{table.name} is empty.")
    start, has_header = locate_header(
        texts, [*layout.text_columns, *layout.label_columns], layout.header
    )
    for number, cells in sample[:start]:
        table.skip("above the table" if _used_width(cells) else "blank", number)

    names = texts[start] if has_header else []
    widest = max(map(_used_width, texts[start:]))
    width = min(widest, len(texts[start])) if joiner else widest
    table.columns = unique_names(
        (names[n].strip() if n < len(names) else "") or str(n + 1) for n in range(width)
    )
    if not has_header:
        table.notes.append(f"{table.name} has no header, so its columns are numbered from 1.")

    def rows() -> Iterator[Row]:
        blanks: list[int] = []
        for number, cells in itertools.chain(sample[start + has_header :], records):
            if width == 1 and not cells:  # An empty text, unless the file ends here.
                blanks.append(number)
                continue
            yield from ((blank, {table.columns[0]: ""}) for blank in blanks)
            blanks.clear()
            used = _used_width(cells)
            if width == 1 and joiner:
                cells = [joiner.join(cells[:used])]
            elif used > width:
                raise InputError(
                    f"Row {number:,} of {table.name} has {used} cells, but the table has {width} "
                    + (
                        f"columns. Put quotes around a text that holds {joiner!r}."
                        if joiner
                        else "columns."
                    )
                )
            if not used and width > 1:
                table.skip("blank", number)
            elif width > 1 and cells[:width] == names[:width]:
                table.skip("a repeated header", number)
            else:
                yield (
                    number,
                    dict(itertools.zip_longest(table.columns, cells[:width], fillvalue="")),
                )
        for number in blanks:
            table.skip("blank", number)

    table.rows = rows()


def _json_rows(table: Table, lines: Iterator[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip("\x1a \t\r\n"):
            table.skip("blank", number)
            continue
        try:
            value = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            value = error
        if not isinstance(value, dict | str):
            detail = f" ({value.msg})" if isinstance(value, json.JSONDecodeError) else ""
            raise InputError(
                f"Line {number:,} of {table.name} is not a JSON object{detail}. "
                "JSON Lines has one whole object on each line."
            )
        yield number, {"text": value} if isinstance(value, str) else value


def _fill_from_parquet(table: Table, stream: IO[bytes]) -> None:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream)
    table.columns = file.schema_arrow.names
    batches = file.iter_batches(batch_size=1024)
    table.rows = enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def _fill(table: Table, path: Path | None, layout: Layout, files: contextlib.ExitStack) -> None:
    def open_bytes() -> IO[bytes]:
        return sys.stdin.buffer if path is None else files.enter_context(path.open("rb"))

    head, stream = unzipped(open_bytes())
    if head.startswith((b"PK\x03\x04", b"PAR1\x15")):  # These two are read by seeking.
        in_place = path is not None and path.is_file() and open_bytes().read(4) == head[:4]
        content = b"" if in_place else stream.read()
        reopen = open_bytes if in_place else lambda: io.BytesIO(content)
        if head.startswith(b"PK"):
            return _fill_from_grid(
                table, read_workbook(reopen, layout.sheet, table.notes), layout, None
            )
        return _fill_from_parquet(table, reopen())
    suffix = Path(table.name.lower().removesuffix(".gz")).suffix
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{table.name} is an old or encrypted Excel file. Save it as .xlsx or .csv."
        )
    if suffix == ".parquet":
        return _fill_from_parquet(table, io.BytesIO(stream.read()))

    lines = read_lines(head, stream, table.name, layout.encoding, table.notes)
    top = list(itertools.islice(lines, 20))
    lines = itertools.chain(top, lines)
    first = next((line.strip() for line in top if line.strip()), "")
    if suffix in (".jsonl", ".ndjson", ".json") or (
        first[:1] == "{" and first[-1:] == "}" and ":" in first
    ):
        rows = _json_rows(table, lines)
        sample = list(itertools.islice(rows, _SAMPLE_ROWS))
        if not sample:
            raise InputError(f"{table.name} is empty.")
        table.columns = list(dict.fromkeys(key for _, row in sample for key in row))
        table.rows = itertools.chain(sample, rows)
        return None

    wanted = [*layout.text_columns, *layout.label_columns]

    def names(cells: Sequence[str]) -> bool:
        return has_names(cells, wanted)

    expected = "\t" if suffix in (".tsv", ".tab") else ","
    if suffix not in (".csv", ".tsv", ".tab") and layout.header is None and "\t" not in first:
        cells = [cell.strip('" ') for cell in first.replace(";", ",").replace("|", ",").split(",")]
        if not (
            names(cells) or (TEXT_NAMES & set(map(name_key, cells)) and len(first.split()) < 5)
        ):
            table.columns = ["text"]
            table.notes.append(f"Read {table.name} as one text a line.")
            table.rows = enumerate(({"text": line.rstrip("\r\n")} for line in lines), 1)
            return None
    records, delimiter = read_delimited(lines, table.name, expected, table.notes, names)
    return _fill_from_grid(table, records, layout, delimiter)


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    """Each format's library has its own ways to say that a file is broken."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {error.filename}.") from error
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        SyntaxError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        cause = (
            getattr(error, "strerror", None)
            or f"it is truncated, corrupt or of another kind ({error})"
        )
        raise InputError(f"Cannot read {name}: {cause}.") from error


@contextlib.contextmanager
def open_table(source: StrPath, layout: Layout) -> Iterator[Table]:
    """Open a file, or standard input for "-". Its rows are read as they are asked for."""
    path = None if source == "-" else Path(source)
    table = Table("standard input" if path is None else path.name)

    def explained(rows: Iterator[Row]) -> Iterator[Row]:
        with _explaining(table.name):
            yield from rows

    with contextlib.ExitStack() as files:
        with _explaining(table.name):
            _fill(table, path, layout, files)
        table.rows = explained(table.rows)
        yield table
