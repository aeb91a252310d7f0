"""A user's file as a stream of numbered rows, whatever its format."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfwpl.readers.exports.annotations import Annotations

SAMPLE_ROWS = 500  # How far ahead a reader looks to work out a file's options.
Row = tuple[int, Any]  # Its line or row in the file, and its cells: a list, or a dict by column.


@dataclass(frozen=True)
class Export:
    """What is known of a table from the program that wrote it."""

    tool: str = ""
    text_columns: Sequence[str] = ()  # To be joined, unless the user names others.
    label_columns: Sequence[str] = ()  # The first that is filled in has the labels.
    bookkeeping: Collection[str] = ()  # Never taken for the text or the labels.
    list_columns: Collection[str] = ()  # Repeated once for each of a row's values.
    annotations: "Annotations | None" = None


@dataclass
class Table:
    name: str
    columns: list[str] = field(default_factory=list)
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    class_names: dict[str, list[str]] = field(default_factory=dict)  # For columns of ids.
    bare_na_is_gap: bool = False  # As in R, which quotes every string.
    export: Export = field(default_factory=Export)
    _counts: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    _suspects: list[str] = field(default_factory=list)
    _suspicion: int = 0

    def sample(self) -> list[Row]:
        """The first rows, which stay in `rows`."""
        first = list(itertools.islice(self.rows, SAMPLE_ROWS))
        self.rows = itertools.chain(first, self.rows)
        return first

    def cells(self, rows: Sequence[Row], column: str) -> list[Any]:
        if rows and isinstance(rows[0][1], dict):
            return [cells.get(column) for _, cells in rows]
        place = self.columns.index(column)
        return [cells[place] for _, cells in rows]

    def record(self, cells: Any) -> dict[str, Any]:
        return cells if isinstance(cells, dict) else dict(zip(self.columns, cells, strict=True))

    def repeats(self, column: str) -> list[str]:
        """The column, and those that had the same name until `unique_names` or pandas saw them."""
        pattern = re.compile(rf"{re.escape(column)}( \(\d+\)|\.\d+)?")
        return [
            name for name in self.columns if name.startswith(column) and pattern.fullmatch(name)
        ]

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

    def saw_long_cell(self, first: int, last: int, like_rows: bool) -> None:
        """Where texts of several lines are usual, a few will look like rows by chance."""
        self._suspicion += last - first if like_rows else first - last
        if like_rows and len(self._suspects) < 5:
            self._suspects.append(
                f"Warning: lines {first:,} to {last:,} of {self.name} are one quoted cell, but "
                "look like separate rows. Check them for a stray quote."
            )

    def report(self) -> list[str]:
        """What was guessed and skipped. It is complete once the rows have been read."""
        return (
            self.notes
            + self._suspects * (self._suspicion >= 0)
            + [
                f"{action} {rows:,} row{'s' * (rows > 1)} of {self.name}{reason} "
                f"(the first is row {first:,})."
                for (action, reason), (rows, first) in self._counts.items()
            ]
        )


def unique_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, int] = {}  # With the last number that each name has been given.
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name} ({taken[name]})"
        taken[unique] = 1
    return list(taken)
