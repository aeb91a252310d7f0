"""A source that is searched: its different texts, each with the first row that has it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.readers.headers import name_key
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.picks import (
    ANSWER_COLUMN,
    COPIES_COLUMN,
    KEY_COLUMN,
    PICK_COLUMN,
    ROW_COLUMN,
    to_fill_in,
)
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Table, TableRow, unique_names
from tfwpl.readers.unlabelled import RowStream
from tfwpl.rows.fingerprints import mixed, text_keys

_OWN_NAMES = set(map(name_key, (ANSWER_COLUMN, ROW_COLUMN, PICK_COLUMN, COPIES_COLUMN, KEY_COLUMN)))
_MOST_COPIES_LISTED = 1_000


def _keys(texts: Iterable[str]) -> list[str]:
    """A letter comes first, so that no spreadsheet takes one for a number."""
    return [f"k{key:016x}" for key in text_keys(texts).tolist()]


def _names(table: Table, columns: list[str], text_columns: list[str]) -> dict[str, str]:
    """What each column is called beside the answers. A file without a header gets one."""

    def name(column: str) -> str:
        if not table.has_header:
            return "text" if column in text_columns else f"column {column}"
        return f"pool {column}" if name_key(column) in _OWN_NAMES else column

    # An annotation tool's own records would hide the answers.
    omitted = to_fill_in(table, [])[0] if table.export.annotations else []
    kept = [column for column in columns if column in text_columns or column not in omitted]
    return dict(zip(kept, unique_names(map(name, kept)), strict=True))


class Pile:
    """A text's place is its position in `texts`."""

    def __init__(self, source: Any, reading: Mapping[str, Any]) -> None:
        self.texts, self._rows = list[str](), list[TableRow]()
        self._copies: dict[int, list[int]] = {}
        self.place_of_key: dict[str, int] = {}
        options = ReadingOptions(**{**reading, "texts_only": True})
        with open_table(source, options) as table:
            if not (stream := RowStream(table, options)).text_columns:
                raise InputError(f"{table.name} has no text to search. Give --text-column.")
            for rows, _ in stream:
                self._add(rows, table.texts(rows, stream.text_columns))
        if not self.texts:
            raise InputError(f"{table.name} has no texts.")
        self.name, self._table, self._keys = table.name, table, list(self.place_of_key)
        self._hashes = np.array([int(key[1:], 16) for key in self._keys], np.uint64)
        self.digest = int(self._hashes.sum()) % 10**6
        self.row_count = len(self.texts) + sum(map(len, self._copies.values()))
        late = (name for _, cells in self._rows if isinstance(cells, dict) for name in cells)
        self._names = _names(
            table, list(dict.fromkeys([*table.columns, *late])), stream.text_columns
        )
        self.text_columns = [self._names[column] for column in stream.text_columns]

    def _add(self, rows: list[TableRow], texts: list[str]) -> None:
        for row, text, key in zip(rows, texts, _keys(texts), strict=True):
            if key in self.place_of_key:
                self._copies.setdefault(self.place_of_key[key], []).append(row[0])
            elif text.strip():
                self.place_of_key[key] = len(self.texts)
                self.texts.append(text)
                self._rows.append(row)

    @property
    def columns(self) -> list[str]:
        copies = [COPIES_COLUMN] * bool(self._copies)
        return [*self._names.values(), ANSWER_COLUMN, ROW_COLUMN, *copies, KEY_COLUMN, PICK_COLUMN]

    def places_of(self, texts: Iterable[str]) -> list[int | None]:
        return list(map(self.place_of_key.get, _keys(texts)))

    def number(self, place: int) -> int:
        """The row's number in the source."""
        return self._rows[place][0]

    def record(self, place: int) -> dict[str, Any]:
        cells = self._table.record(self._rows[place][1])
        record = {new: cells.get(old) for old, new in self._names.items()}
        if copies := self._copies.get(place):
            listed = [
                *map(str, copies[:_MOST_COPIES_LISTED]),
                *["…"] * (len(copies) > _MOST_COPIES_LISTED),
            ]
            record[COPIES_COLUMN] = "; ".join(listed)
        return {**record, ROW_COLUMN: self.number(place), KEY_COLUMN: self._keys[place]}

    def sample(self, count: int) -> Counter[int]:
        """How often each text is among so many random rows. A larger sample extends a smaller."""
        sizes = np.array([1 + len(self._copies.get(place, ())) for place in range(len(self.texts))])
        places = np.repeat(np.arange(len(sizes)), sizes)
        copy = np.arange(len(places)) - np.repeat(sizes.cumsum() - sizes, sizes)
        order = np.argsort(mixed(self._hashes[places] + copy.astype(np.uint64)))
        return Counter(places[order[:count]].tolist())
