"""A user's file as a stream of named cells, whatever its format."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SAMPLE_ROWS = 500  # How far ahead a reader looks to work out a file's layout.
Row = tuple[int, dict[str, Any]]


class Layout(NamedTuple):
    """What the user says about a file. Whatever is left out is inferred."""

    text_columns: Sequence[str] = ()
    label_columns: Sequence[str] = ()
    label_separator: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    like: dict[str, Any] | None = None  # The training file's columns, for a file with the same.


@dataclass
class Table:
    name: str
    columns: list[str] = field(default_factory=list)
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    has_header: bool = True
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
