"""The output of `find`, which is also all of its state. A row with no label is still to answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfwpl.console import note
from tfwpl.errors import InputError, listing
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels.spelling import GAPS, truth
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.picks import ANSWER_COLUMN, KEY_COLUMN, PICK_COLUMN, ROW_COLUMN, Mark
from tfwpl.readers.table_files import open_table
from tfwpl.reports.row_formats import spreadsheet_safe
from tfwpl.reports.row_output import RowOutput
from tfwpl.search.pile import Pile


@dataclass
class Entry:
    text: str
    place: int | None  # In the pile. None if the pile no longer has the text.
    cells: dict[str, Any]
    mark: Mark = field(default_factory=Mark)
    answer: bool | None = None

    def record(self) -> dict[str, Any]:
        answer = None if self.answer is None else int(self.answer)
        return {**self.cells, ANSWER_COLUMN: answer, PICK_COLUMN: str(self.mark)}


def _answer(cell: Any, where: str) -> bool | None:
    if not (text := cell_text(cell).strip()) or text in GAPS:
        return None
    if (answer := truth(text)) is None or text == "-1":
        raise InputError(
            f"The label in {where} is {text[:40]!r}. Write 1 or yes, 0 or no, or leave it blank."
        )
    return answer


def _read(path: Path, pile: Pile) -> list[Entry]:
    """A row is known by its key, and gets the pile's cells back, since spreadsheets alter some."""
    options = ReadingOptions(header=True, label_column=[ANSWER_COLUMN, PICK_COLUMN])
    with open_table(path, options) as table:
        rows = list(table.rows)
    spelt = {table.find(name) or table.find(spreadsheet_safe(name)): name for name in pile.columns}
    if not all(map(table.find, (ANSWER_COLUMN, KEY_COLUMN, PICK_COLUMN))):
        raise InputError(
            f"{path} is there already, and lacks the columns that `find` writes. Choose another "
            "--output. To start from its labels, give it as --labelled."
        )
    entries = list[Entry]()
    for number, cells in rows:
        own = {spelt.get(name, name): cell for name, cell in table.record(cells).items()}
        # A spreadsheet does not show line numbers, which differ once a text has several lines.
        row = cell_text(own.get(ROW_COLUMN))
        where = f"where {ROW_COLUMN!r} is {row}" if row else f"in row {number:,}"
        answer = _answer(own.get(ANSWER_COLUMN), f"{path.name}, {where},")
        text = "\n".join(filter(None, (cell_text(own.get(name)) for name in pile.text_columns)))
        place = pile.place_of_key.get(cell_text(own.get(KEY_COLUMN)).strip().lower())
        place = pile.places_of([text])[0] if place is None else place
        for name, cell in pile.record(place).items() if place is not None else ():
            if cell_text(cell).strip() or not cell_text(own.get(name)).strip():
                own[name] = cell  # What the user typed in an empty cell stays.
        entries.append(Entry(text, place, own, Mark.read(own.get(PICK_COLUMN)), answer))
    if entries and all(entry.place is None for entry in entries):
        raise InputError(f"{pile.name} has none of the texts in {path}. Choose another --output.")
    return entries


def _state_of(path: Path) -> tuple[int, int] | None:
    return ((stat := path.stat()).st_size, stat.st_mtime_ns) if path.exists() else None


class AnswersFile:
    """Change `entries`, and then `save`. Columns and rows that the user added are kept."""

    def __init__(self, path: Path, pile: Pile) -> None:
        self.path, self._pile, self._state, self._is_ours = path, pile, _state_of(path), False
        RowOutput(path, None).check_can_rewrite(max(map(len, pile.texts)))
        self.entries = _read(path, pile) if self._state and self._state[0] else []
        self._by_place: dict[int, Entry] = {}
        for entry in self.entries:
            first = entry if entry.place is None else self._by_place.setdefault(entry.place, entry)
            if first.answer != entry.answer:
                raise InputError(
                    f"{path} has row {pile.number(entry.place or 0):,} of {pile.name} twice, with "
                    "different labels. Delete one."
                )
        added = (name for entry in self.entries for name in entry.cells)
        self._columns = list(dict.fromkeys([*pile.columns, *added]))
        self._start_anew_if_the_pile_changed()
        self._last_turn = max((entry.mark.turn or 0 for entry in self.entries), default=0)

    def _start_anew_if_the_pile_changed(self) -> None:
        """Neither a stop nor a sample of one pile says anything of another's further texts."""
        marks = (entry.mark for entry in self.entries if entry.mark.turn or entry.mark.draw)
        if all(mark.pile == self._pile.digest for mark in marks):
            return
        note("The pile has changed. The answers are kept, but the way to a stop begins anew.")
        for entry in self.entries:
            entry.mark = entry.mark._replace(turn=None, pile=None)
        if count := self.sample_size:
            note(f"The random sample of {count:,} rows is drawn again, with the answers so far.")
            self.draw_sample(count)

    @property
    def sample_size(self) -> int:
        return sum(entry.mark.times or 1 for entry in self.entries if entry.mark.draw)

    @property
    def in_pile(self) -> dict[int, Entry]:
        return self._by_place

    def entry(self, place: int) -> Entry:
        """The row's entry, which is added if it has none."""
        if place not in self._by_place:
            self._by_place[place] = Entry(self._pile.texts[place], place, self._pile.record(place))
            self.entries.append(self._by_place[place])
        return self._by_place[place]

    def propose(self, place: int) -> Entry:
        """The entry of the search's next row."""
        if not self._last_turn:
            for entry in (each for each in self.entries if each.answer is not None):
                entry.mark = entry.mark._replace(turn=0)
        self._last_turn += 1
        entry = self.entry(place)
        entry.mark = entry.mark._replace(turn=self._last_turn, pile=self._pile.digest)
        return entry

    def add_from(self, other: "AnswersFile") -> None:
        """Take the other's rows and answers. Where both have one, neither is known to be later."""
        answers = {place: entry.answer for place, entry in self.in_pile.items()}
        pairs = ((place, {answers.get(place), e.answer}) for place, e in other.in_pile.items())
        if rows := [self._pile.number(place) for place, both in pairs if both == {True, False}]:
            raise InputError(
                f"{self.path} and {other.path} have different labels where {ROW_COLUMN!r} is "
                f"{listing(rows)}. Make them agree, and run this again."
            )
        texts = {entry.text for entry in self.entries if entry.place is None}
        self.entries += [e for e in other.entries if e.place is None and e.text not in texts]
        self._columns = list(dict.fromkeys([*self._columns, *other._columns]))
        for place, theirs in other.in_pile.items():
            if theirs.answer is not None:
                entry = self.entry(place)
                entry.cells, entry.mark, entry.answer = (
                    entry.cells | theirs.cells,
                    theirs.mark,
                    theirs.answer,
                )

    def remove(self, place: int) -> None:
        self.entries.remove(self._by_place.pop(place))

    def draw_sample(self, count: int) -> None:
        """Mark a random sample of the whole pile. Rows that are answered already are in it too."""
        for entry in self.entries:
            entry.mark = entry.mark._replace(draw=None, times=None)
        for draw, (place, times) in enumerate(self._pile.sample(count).items(), 1):
            entry = self.entry(place)
            entry.mark = entry.mark._replace(
                draw=draw, times=times if times > 1 else None, pile=self._pile.digest
            )

    def _records(self, entries: Iterable[Entry]) -> list[dict[str, Any]]:
        return [dict.fromkeys(self._columns) | entry.record() for entry in entries]

    def save(self, only_last_is_new: bool = False) -> None:
        """Where the format allows, a new last entry is appended and the rest left alone."""
        if _state_of(self.path) != self._state:
            raise InputError(
                f"Another program has changed {self.path}, so nothing more was written to it. "
                "Close that program, and run the same command to go on."
            )
        output = RowOutput(self.path, None)
        if not self.entries:
            self.path.unlink(missing_ok=True)
        elif only_last_is_new and self._is_ours and output.can_append:
            output.append(self._columns, self._records(self.entries[-1:]))
        else:
            output.write(self._columns, [self._records(self.entries)])
        self._state, self._is_ours = _state_of(self.path), bool(self.entries)
