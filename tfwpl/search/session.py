"""A search whose answers live in a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tfwpl.console import note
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
        self._start_anew_if_the_pile_changed()
        gone = (entry for entry in file.entries if entry.place is None)
        elsewhere = {each.text: each.answer for each in gone if each.answer is not None}
        has_begun = any(entry.mark.turn for entry in file.in_pile.values())
        for (text, answer), place in zip(examples.items(), pile.places_of(examples), strict=True):
            if place is None:
                elsewhere.setdefault(text, answer)
            elif (entry := file.entry(place)).answer is None:
                turn = entry.mark.turn if has_begun else 0
                entry.answer, entry.mark = answer, entry.mark._replace(turn=turn, is_skipped=False)
        self.search = Search(pile.texts, examples=elsewhere, **options)
        in_turn = sorted(file.in_pile.items(), key=lambda pair: pair[1].mark.turn or 0)
        answers = {place: entry.answer for place, entry in in_turn if entry.answer is not None}
        first = [place for place in answers if file.in_pile[place].mark.turn == 0]
        self.search.record(first, [answers[place] for place in first])
        self.search.replay([place for place, entry in in_turn if entry.mark.turn])
        self.search.record(list(answers), list(answers.values()))
        self.search.skip([place for place, entry in in_turn if entry.answer is None])

    def _start_anew_if_the_pile_changed(self) -> None:
        """Reading one pile without a find says nothing of the texts that another has besides."""
        entries = self.file.in_pile.values()
        if any(entry.mark.turn and entry.mark.pile != self.pile.digest for entry in entries):
            note("The pile has changed. The answers are kept, but the way to a stop begins anew.")
            for entry in entries:
                turn = None if entry.answer is None else 0
                entry.mark = entry.mark._replace(turn=turn, pile=None)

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
        self.file.save(only_last_is_new=not before)
        self.search.replay([place] if entry.mark.turn else [])
        self.search.skip([place]) if answer is None else self.search.record([place], [answer])

    def undo(self) -> int | None:
        """Take back the last answer, from before a restart too, and return its row."""
        if self._history:
            place, before = self._history.pop()
        elif done := [
            n for n, e in self.file.in_pile.items() if e.mark.turn and e.answer is not None
        ]:
            place = max(done, key=lambda n: self.file.in_pile[n].mark.turn or 0)
            before = replace(self.file.in_pile[place], answer=None)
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
