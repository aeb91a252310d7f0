"""A user's file as a stream of numbered rows, whatever its format."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfwpl.errors import unknown
from tfwpl.readers.annotations import Annotations
from tfwpl.readers.containers.decoding import MAX_ROW_BYTES, too_long
from tfwpl.readers.headers import cell_text, name_key

_LIST_NAMES = {"labels", "tags", "topics", "categories", "classes", "keywords", "components"}
SAMPLE_ROWS = 500  # How far ahead a reader looks to work out a file's options.
TableRow = tuple[int, Any]  # Its number in the file, and its cells: a list, or a dict by column.


@dataclass(frozen=True)
class ArrowRows(Sequence[TableRow]):
    """Rows of strings, which stay in Arrow's columns unless they are asked for one by one."""

    numbers: np.ndarray
    batch: pa.RecordBatch

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: Any) -> Any:
        chosen = np.atleast_1d(np.arange(len(self))[part])
        rows = list(ArrowRows(self.numbers[chosen], self.batch.take(chosen)))
        return rows if isinstance(part, slice) else rows[0]

    def __iter__(self) -> Iterator[TableRow]:
        columns = (column.to_numpy(False).tolist() for column in self.batch.columns)
        return zip(self.numbers.tolist(), zip(*columns, strict=True), strict=True)


def _joined(above: pa.Array, below: pa.Array) -> pa.Array:
    has_both = pc.and_(pc.not_equal(above, ""), pc.not_equal(below, ""))
    separator = pc.if_else(has_both, "\n", "").cast(above.type)
    return pc.binary_join_element_wise(above, below, separator)


def distinct_cells(cells: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The different cells, and each cell's index among them. 1 and True count as different."""
    keys = [cell if type(cell) in (str, int) else (repr(cell),) for cell in cells]
    found = dict(zip(keys, cells, strict=True))
    index_of = {key: index for index, key in enumerate(found)}
    return list(found.values()), np.fromiter(map(index_of.get, keys), np.int32, len(keys))


@dataclass(frozen=True)
class Export:
    """What is known of a table from the program that wrote it."""

    tool: str = ""
    text_columns: Sequence[str] = ()  # To be joined, unless the user names others.
    label_columns: Sequence[str] = ()  # The first that is filled in has the labels.
    bookkeeping: Collection[str] = ()  # Never taken for the text or the labels.
    list_columns: Collection[str] = ()  # Repeated once for each of a row's values.
    annotations: Annotations | None = None


@dataclass
class Table:
    name: str
    columns: list[str] = field(default_factory=list)
    rows: Iterator[TableRow] = field(default_factory=lambda: iter(()))
    arrow_chunks: Iterable[ArrowRows | None] = ()  # A faster way to take the next `rows`.
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    class_names: dict[str, list[str]] = field(default_factory=dict)  # For columns of ids.
    categorical: Collection[str] = ()  # The columns that the source declares to be categories.
    bare_na_is_gap: bool = False  # As in R, which quotes every string.
    export: Export = field(default_factory=Export)
    _counts: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    _suspects: list[str] = field(default_factory=list)
    _suspicion: int = 0

    def sample(self) -> list[TableRow]:
        """The first rows, which stay in `rows`."""
        first = list(itertools.islice(self.rows, SAMPLE_ROWS))
        self.rows = itertools.chain(first, self.rows)
        return first

    def find(self, name: str) -> str | None:
        """A column by its exact name, then by a looser match, then by its position from 1."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if name_key(column) == name_key(name)]
        if len(alike) == 1:
            return alike[0]
        if self.export.annotations and f"{name}.responses" in self.columns:  # Argilla's question.
            return f"{name}.responses"
        if name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        return None

    def column(self, name: str) -> str:
        if (column := self.find(name)) is None:
            raise unknown("column", name, self.columns)
        return column

    def cells(self, rows: Sequence[TableRow], column: str) -> list[Any]:
        if isinstance(rows, ArrowRows):
            return rows.batch[column].to_numpy(False).tolist()
        if rows and isinstance(rows[0][1], dict):
            return [cells.get(column) for _, cells in rows]
        place = self.columns.index(column)
        return [cells[place] for _, cells in rows]

    def distinct(self, rows: Sequence[TableRow], columns: list[str]) -> tuple[list, np.ndarray]:
        """The different cells of these columns, and a `(rows, columns)` matrix of their indices."""
        if isinstance(rows, ArrowRows):
            coded = pa.concat_arrays(rows.batch.select(columns).columns).dictionary_encode()
            cells, indices = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        else:
            cells, indices = distinct_cells([c for own in columns for c in self.cells(rows, own)])
        return cells, indices.reshape(len(columns), -1).T

    def _as_text(self, number: int, cell: Any) -> str:
        if isinstance(cell, list | dict):
            self.count("Warning: a list or an object is taken for one text in", "", number)
        return cell_text(cell)

    def texts(self, rows: Sequence[TableRow], columns: Sequence[str]) -> Any:
        """Each row's cells in these columns, as one text. For `ArrowRows`, an Arrow array."""
        if isinstance(rows, ArrowRows):
            return functools.reduce(_joined, rows.batch.select(columns).columns)
        lists = self.export.list_columns
        columns = [c for own in columns for c in (self.repeats(own) if own in lists else [own])]
        texts = []
        for (number, _), *cells in zip(rows, *(self.cells(rows, c) for c in columns), strict=True):
            parts = [cell if type(cell) is str else self._as_text(number, cell) for cell in cells]
            texts.append("\n".join(filter(None, parts)))
            if len(texts[-1]) > MAX_ROW_BYTES:
                raise too_long(self.name, f"Row {number:,}")
        return texts

    def record(self, cells: Any) -> dict[str, Any]:
        return cells if isinstance(cells, dict) else dict(zip(self.columns, cells, strict=True))

    def repeats(self, column: str) -> list[str]:
        """The column, and those that had the same name until `unique_names` or pandas saw them."""
        pattern = re.compile(rf"{re.escape(column)}( \(\d+\)|\.\d+)?")
        return [own for own in self.columns if own.startswith(column) and pattern.fullmatch(own)]

    def list_parts(self, columns: Sequence[str]) -> list[str]:
        """If these columns are parts of one list with a column a value, all of its columns."""
        first, parts = columns[0], self.repeats(columns[0])
        is_named_as_list = parts[1:] and name_key(first) in _LIST_NAMES
        is_list = first in self.export.list_columns or is_named_as_list
        return parts if is_list and set(columns) <= set(parts) else []

    def add_fields(self, fields: Callable[[dict], dict], sample: Iterable[dict]) -> None:
        """Make columns of the fields that are nested in each record. Its own keys come first."""
        before = self.columns

        def widened(cells: Any) -> dict[str, Any]:
            own = cells if isinstance(cells, dict) else dict(zip(before, cells, strict=True))
            return own | {name: cell for name, cell in fields(own).items() if name not in own}

        self.rows = ((number, widened(cells)) for number, cells in self.rows)
        self.columns = list(dict.fromkeys(itertools.chain(before, *map(fields, sample))))

    def count(self, action: str, reason: str, number: int) -> None:
        self._counts.setdefault((action, reason), [0, number])[0] += 1

    def skip(self, reason: str, number: int) -> None:
        self.count("Skipped", f": {reason}", number)

    def saw_long_cell(self, first: int, more_lines: int, like_rows: bool) -> None:
        """Where texts of several lines are usual, a few will look like rows by chance."""
        self._suspicion += more_lines if like_rows else -more_lines
        if like_rows and len(self._suspects) < 5:
            self._suspects.append(
                f"Warning: lines {first:,} to {first + more_lines:,} of {self.name} are one quoted "
                "cell, but look like separate rows. Check them for a stray quote."
            )

    def report(self) -> list[str]:
        """What was guessed and skipped. It is complete once the rows have been read."""
        counted = [
            f"{action} {rows:,} row{'s' * (rows > 1)} of {self.name}{reason} "
            f"(the first is row {first:,})."
            for (action, reason), (rows, first) in self._counts.items()
        ]
        return [*self.notes, *(self._suspects if self._suspicion >= 0 else ()), *counted]


def unique_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, int] = {}  # With the last number that each name has been given.
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name} ({taken[name]})"
        taken[unique] = 1
    return list(taken)
