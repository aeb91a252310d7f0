"""A search whose answers live in a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tfwpl.console import note
from tfwpl.errors import listing
from tfwpl.search.answers_file import AnswersFile, Entry
from tfwpl.search.pile import Pile
from tfwpl.search.search import Search, SearchProgress


class Session:
    def __init__(
        self,
        pile: Pile,
        file: AnswersFile,
        examples: Mapping[str, bool],
        goal: tuple[float, float],
        **options: Any,
    ) -> None:
        """`goal` is the recall and the confidence. `options` are those of `Search`."""
        self.pile, self.file, self.goal = pile, file, goal
        self._history: list[tuple[int, Entry | None]] = []
        gone = (entry for entry in file.entries if entry.place is None)
        elsewhere = {each.text: each.answer for each in gone if each.answer is not None}
        elsewhere = self._take(examples) | elsewhere
        self.search = Search(pile.texts, examples=elsewhere, **options)
        in_turn = sorted(file.in_pile.items(), key=lambda pair: pair[1].mark.turn or 0)
        answers = {place: entry.answer for place, entry in in_turn if entry.answer is not None}
        first = [place for place in answers if file.in_pile[place].mark.turn == 0]
        self.search.record(first, [answers[place] for place in first])
        self.search.replay([place for place, entry in in_turn if entry.mark.turn])
        self.search.record(list(answers), list(answers.values()))
        self.search.skip([place for place, entry in in_turn if entry.answer is None])

    def _take(self, examples: Mapping[str, bool]) -> dict[str, bool]:
        """Answer the pile's rows that are among `examples`, and return the other examples."""
        others, disputed = {}, []
        for (text, answer), place in zip(
            examples.items(), self.pile.places_of(examples), strict=True
        ):
            if place is None:
                others[text] = answer
            elif (entry := self.file.entry(place)).answer is None:
                entry.answer, entry.mark = answer, entry.mark._replace(is_skipped=False)
            elif entry.answer != answer:
                disputed.append(self.pile.number(place))
        if disputed:
            note(
                f"Warning: you gave other labels elsewhere for the row(s) {listing(disputed)}. "
                f"Those in {self.file.path} count, so edit them there if they are wrong."
            )
        return others

    def progress(self) -> SearchProgress:
        return self.search.progress(*self.goal)

    def unanswered(self, skipped: bool) -> list[int]:
        """The rows in the file that wait for a label, or those that were skipped."""
        entries = self.file.in_pile.items()
        return [n for n, e in entries if e.answer is None and e.mark.is_skipped == skipped]

    def new_rows(self, count: int) -> list[int]:
        rows = self.search.next(count).tolist() if count > 0 else []
        return [row for row in rows if row not in self.file.in_pile]

    def answer(self, place: int, answer: bool | None) -> None:
        """None skips the row. It is on the disk when this returns."""
        before = self.file.in_pile.get(place)
        self._history.append((place, before and replace(before)))
        entry = before or self.file.propose(place)
        entry.answer, entry.mark = answer, entry.mark._replace(is_skipped=answer is None)
        self.file.save(only_last_is_new=not before and entry.mark.turn != 1)
        self.search.replay([place] if entry.mark.turn else [])
        self.search.skip([place]) if answer is None else self.search.record([place], [answer])

    def _last_answered(self) -> int | None:
        """A sample's rows have no turn, but are asked in the file's order."""
        asked = {
            place: entry.mark.turn or 0
            for place, entry in self.file.in_pile.items()
            if entry.answer is not None and (entry.mark.turn or entry.mark.draw)
        }
        if not asked:
            return None
        last = next(reversed(asked))
        is_later = self.file.in_pile[last].mark.turn is None
        return last if is_later or not any(asked.values()) else max(asked, key=asked.__getitem__)

    def undo(self) -> int | None:
        """Take back the last answer, from before a restart too, and return its row."""
        place: int | None
        if self._history:
            place, before = self._history.pop()
        elif (place := self._last_answered()) is not None:
            entry = self.file.in_pile[place]
            before = replace(
                entry, answer=None, mark=entry.mark._replace(turn=entry.mark.turn or None)
            )
        else:
            return None
        self.search.forget([place])
        if before:
            entry = self.file.in_pile[place]
            entry.answer, entry.mark = before.answer, before.mark
            self.search.replay([place] if entry.mark.turn else [])
            self.search.skip([place])
        else:
            self.file.remove(place)
        self.file.save()
        return place
