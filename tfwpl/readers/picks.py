"""The column that marks the rows which tfwpl chose for labelling. They are no random sample."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tfwpl.errors import InputError
from tfwpl.readers.headers import cell_text, name_key
from tfwpl.readers.labels.spelling import GAPS, truth
from tfwpl.readers.tables import Table

PICK_COLUMN, ROW_COLUMN, ANSWER_COLUMN = "tfwpl_pick", "row", "label"
COPIES_COLUMN, KEY_COLUMN = "tfwpl_copies", "tfwpl_key"
# A blank is a random row, and so is whatever a join or a spreadsheet puts in its place.
_UNMARKED = {"", "random", "none", "n/a", "#n/a", "-", *map(str.lower, GAPS)}
_WORDS = "find", "pile", "random", "times"
_MOST_REPEATS = 5_000_000
_LEAST_ANSWERED = 0.98  # Of a drawn sample. With more gaps, the rest may be the telling ones.


class Mark(NamedTuple):
    """What `find` knows of how a row came to be asked. It is written as "find 17 pile 52113"."""

    turn: int | None = None  # Its place in the search's order. 0 is before the search began.
    pile: int | None = None  # A digest of the texts that it was chosen from.
    draw: int | None = None  # Its place in a random sample of the whole pile,
    times: int | None = None  # and how many of its copies that drew, if several.
    is_skipped: bool = False

    @classmethod
    def read(cls, cell: Any) -> "Mark":
        text = cell_text(cell).lower()
        numbers = {word: int(n) for word, n in re.findall(r"([a-z]+) (\d{1,9})", text)}
        turn, pile, draw, times = map(numbers.get, _WORDS)
        return cls(turn, pile, draw, times, "skipped" in text)

    def __str__(self) -> str:
        parts = [f"{word} {n}" for word, n in zip(_WORDS, self, strict=False) if n is not None]
        return " ".join([*(parts or ["find"]), *["skipped"] * self.is_skipped])


def pick_columns(table: Table) -> list[str]:
    """There are several if files were joined whose spreadsheets had spelt the name differently."""
    return [c for c in table.columns if name_key(c).startswith(name_key(PICK_COLUMN))]


def set_aside_own_columns(table: Table) -> None:
    """Keep the columns that tfwpl added from being guessed, or learnt from."""
    if not (marks := pick_columns(table)):
        return
    own = {
        *marks,
        *table.repeats(ROW_COLUMN),
        *filter(None, map(table.find, (COPIES_COLUMN, KEY_COLUMN))),
    }
    export = replace(table.export, bookkeeping={*table.export.bookkeeping, *own})
    cells = map(cell_text, table.cells(table.sample(), marks[0]))
    if ANSWER_COLUMN in table.columns and any(re.search(r"^find|random \d", c) for c in cells):
        export = replace(export, label_columns=[ANSWER_COLUMN], annotations=None)
    table.export = export


def _whole_sample(draws: np.ndarray) -> int:
    """How far a sample is answered, given its answered rows' sorted places in it."""
    return int(draws[np.arange(1, len(draws) + 1) >= _LEAST_ANSWERED * draws].max(initial=0))


def gaps_in_sample(cells: Iterable[Any]) -> list[str]:
    """A note, if the labelled rows with these marks are only part of a drawn sample."""
    draws = np.unique(list(filter(None, (Mark.read(c).draw for c in set(map(cell_text, cells))))))
    if not (lost := (draws > _whole_sample(draws)).sum()):
        return []
    return [
        f"At least {draws[-1] - len(draws):,} rows of the random sample have no label, so "
        f"{lost:,} others do not count as random. Fill in every blank."
    ]


def are_picked(cells: Iterable[Any]) -> np.ndarray:
    """For the marks of the labelled rows. A drawn sample is random as far as it is answered."""
    texts = [cell_text(cell).strip().lower() for cell in cells]
    draws = {text: Mark.read(text).draw for text in set(texts)}
    whole = _whole_sample(np.unique(list(filter(None, draws.values()))))
    marks = {
        text: draw > whole if draw else text not in _UNMARKED and truth(text) is not False
        for text, draw in draws.items()
    }
    return np.array([marks[text] for text in texts], bool)


def times_drawn(cells: Iterable[Any]) -> np.ndarray:
    """A text is asked once, but stands in a sample for each of its copies that was drawn."""
    texts = list(map(cell_text, cells))
    times = {text: Mark.read(text).times or 1 for text in set(texts)}
    if (found := np.array([times[text] for text in texts], int)).sum() > len(found) + _MOST_REPEATS:
        raise InputError(
            f"The column {PICK_COLUMN} repeats over {_MOST_REPEATS:,} rows, the limit."
        )
    return found


def to_fill_in(table: Table, present: list[str]) -> tuple[list[str], list[str]]:
    """An export's columns to leave out, and those of its label columns that remain.

    With a tool's own records in it, the list would be read as that tool's, and its rows as pending.
    """
    export = table.export
    omitted = [*export.bookkeeping, *(name for name in export.label_columns if name not in present)]
    if export.annotations:
        asked = export.annotations.asked(dict.fromkeys(table.columns))
        omitted += [*present, *asked]
    return omitted, [name for name in present if name not in omitted]
