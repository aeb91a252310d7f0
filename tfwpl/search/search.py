"""Proposing the rows of a pile that are likeliest to be of a class, and knowing when to stop."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfwpl.arrays import to_numpy
from tfwpl.console import verbosity
from tfwpl.decisions.stopping import Reading, chance_of_less, positives_left, rows_to_go
from tfwpl.errors import InputError, check_integer, check_number
from tfwpl.files import StrPath
from tfwpl.readers.in_memory import as_texts


class SearchProgress(NamedTuple):
    """How far a search has come, for one recall and confidence."""

    read: int
    found: int
    unread: int
    remaining: float | None  # A rough estimate of the positives left, once the finds decline.
    to_go: int  # About so many more rows would allow a stop, if none of them is a positive.
    passed_over: int  # The rows that were skipped or left out. A stop needs their answers too.
    can_stop: bool


def check_goal(recall: float, confidence: float) -> None:
    check_number("recall", recall, above=0, at_most=1)
    check_number("confidence", confidence, at_least=0.5, below=1)


def _as_array(values: Any) -> np.ndarray:
    is_lazy = isinstance(values, Iterable) and not hasattr(values, "shape")
    return np.atleast_1d(to_numpy(list(values) if is_lazy else values))


def _as_answers(answers: Any, count: int) -> list[bool]:
    values = _as_array(answers)
    are_flags = values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all()
    if values.shape != (count,) or not are_flags:
        raise InputError(f"Give one answer, True or False, for each of the {count:,} rows.")
    return values.astype(bool).tolist()


class Search:
    """Finds a rare class among `texts` with your answers, starting with no labels.

    Args:
        texts: The pile, as a list, an array or a Series. Rows are known by their positions in it.
        about: A description of the class, in the words that its texts would use.
        examples: Texts of the class from elsewhere, or a dict from texts to True or False. For
            texts of the pile, use `record`. With no example and no `about`, it begins at random.
        encoder: "auto", a Hugging Face name or a folder, to use a frozen encoder's vectors too.
        seed: The same seed and the same answers give the same proposals.

    >>> texts = ["my card was stolen", "reset my password", "a thief has my card", "new password"]
    >>> search = Search(texts, about="a stolen card")
    >>> search.next(2).tolist()
    [0, 2]
    >>> search.record([0, 2], [True, True])
    >>> search.can_stop(recall=0.95, confidence=0.95)
    False
    """

    def __init__(
        self,
        texts: Iterable[str],
        about: str | None = None,
        *,
        examples: Iterable[str] | Mapping[str, bool] = (),
        encoder: StrPath | None = None,
        seed: int = 0,
        verbose: bool = False,
    ) -> None:
        check_integer("seed", seed, 0)
        if not (about is None or (isinstance(about, str) and about.strip())):
            raise InputError(f"`about` must be a description in words. Received: {about!r:.60}")
        self._texts, self._seed = as_texts(texts), int(seed)
        if not self._texts:
            raise InputError("There are no texts to search.")
        others = as_texts(list(examples) if isinstance(examples, Mapping) else examples)
        are_of_class = examples.values() if isinstance(examples, Mapping) else [True] * len(others)
        self._examples = np.array(
            [*_as_answers(are_of_class, len(others)), *[True] * bool(about)], bool
        )
        self._answers: dict[int, bool] = {}
        self._turns: dict[int, int] = {}  # Each proposed row's place in the order.
        self._given_first: set[int] = set()  # The rows that were answered before any was proposed.
        self._clock, self._skipped = itertools.count(), set[int]()
        self._order: np.ndarray | None = None

        from tfwpl.search.ranker import Ranker  # It loads TensorFlow.

        with verbosity(verbose):
            self._ranker = Ranker(
                self._texts, [*others, *filter(None, [about])], str(encoder) if encoder else None
            )

    @property
    def answers(self) -> dict[int, bool]:
        """Each answered row's answer, in the order in which they were first given."""
        return dict(self._answers)

    def _checked(self, rows: Any) -> list[int]:
        places = _as_array(rows)
        is_whole = places.ndim == 1 and (places.dtype.kind in "iu" or not places.size)
        if not is_whole or ((places < 0) | (places >= len(self._texts))).any():
            raise InputError(f"Rows are positions in `texts`, from 0 to {len(self._texts) - 1:,}.")
        return places.astype(int).tolist()

    def _ranked(self) -> np.ndarray:
        """The unanswered rows, the likeliest first."""
        if self._order is None:
            count, rng = len(self._texts), np.random.default_rng([self._seed, len(self._answers)])
            rows = np.append(
                np.fromiter(self._answers, int), count + np.arange(len(self._examples))
            )
            is_yes = np.append(np.fromiter(self._answers.values(), bool), self._examples)
            unread = rng.permutation(np.delete(np.arange(count), rows[: len(self._answers)]))
            if is_yes.any() and len(unread):
                scores = self._ranker.fit(rows[is_yes], rows[~is_yes], unread, rng)
                unread = unread[np.argsort(-scores[unread], kind="stable")]
            self._order = unread
        return self._order

    def _passed_over(self) -> set[int]:
        """The unanswered rows that were skipped, or proposed before one that has its answer."""
        last = max((turn for row, turn in self._turns.items() if row in self._answers), default=-1)
        earlier = {row for row, turn in self._turns.items() if turn < last}
        return (earlier | self._skipped) - self._answers.keys()

    def next(self, count: int = 10) -> np.ndarray:
        """The positions of the `count` likeliest rows that have no answer yet, or of all left."""
        check_integer("count", count, 1)
        order, kept = self._ranked(), self._passed_over() | self._answers.keys()
        is_skipped = np.isin(order, list(self._skipped))
        rows = np.append(order[~is_skipped], order[is_skipped])[:count]
        self._turns = {row: turn for row, turn in self._turns.items() if row in kept}
        self.replay(rows)
        return rows

    def replay(self, rows: Sequence[int] | Any) -> None:
        """Say that these rows were proposed next, in this order. It resumes an earlier search."""
        for row in self._checked(rows):
            self._turns.setdefault(row, next(self._clock))

    def record(self, rows: Sequence[int] | Any, answers: Sequence[bool] | Any) -> None:
        """Take an answer, True or False, for each row. A row's new answer replaces its old one.

        Any row may be answered, but only those that were proposed bring a stop nearer.
        """
        places = self._checked(rows)
        self._answers.update(zip(places, _as_answers(answers, len(places)), strict=True))
        self._given_first.update(() if self._turns else places)
        self._order = None

    def forget(self, rows: Sequence[int] | Any) -> None:
        """Take back the rows' answers, or that they were skipped."""
        places = self._checked(rows)
        if not self._given_first.isdisjoint(places):  # The proposals since were of another pile.
            self._turns, self._given_first = {}, self._answers.keys() - set(places)
        for row in places:
            self._answers.pop(row, None)
            self._skipped.discard(row)
        kept = self._passed_over() | self._answers.keys()
        self._turns = {row: turn for row, turn in self._turns.items() if row in kept}
        self._order = None

    def skip(self, rows: Sequence[int] | Any) -> None:
        """Propose these rows again only when no others are left. A stop waits for their answers."""
        self._skipped.update(self._checked(rows))

    def phrases(self, row: int) -> list[str]:
        """The phrases of a row's text that speak most for the class."""
        (place,) = self._checked([row])
        self._ranked()
        return self._ranker.phrases(self._texts[place])

    def _reading(self) -> Reading:
        in_turn = sorted(self._answers.keys() & self._turns.keys(), key=self._turns.__getitem__)
        finds = np.flatnonzero([self._answers[row] for row in in_turn]) + 1
        given = sum(self._answers.values()) - len(finds)
        aside = len(self._answers.keys() - self._turns.keys() - self._given_first)
        return Reading(finds, len(in_turn), len(self._texts) - len(self._answers), given, aside)

    def can_stop(self, recall: float = 0.95, confidence: float = 0.95) -> bool:
        """Whether at least the share `recall` of the pile's positives has been found.

        Of searches that stop as soon as this is true, at most `1 - confidence` have a lower recall,
        however often they asked. That assumes that the answers are right, and that each proposed
        row is at least as likely to be a positive as a random unread one. It is false while a
        proposed row has been passed over, since the doubtful ones are often positives.
        """
        check_goal(recall, confidence)
        return not self._passed_over() and chance_of_less(self._reading(), recall) <= 1 - confidence

    def progress(self, recall: float = 0.95, confidence: float = 0.95) -> SearchProgress:
        """The counts so far, an estimate of the positives left, and the rows to go until a stop."""
        reading, is_done = self._reading(), self.can_stop(recall, confidence)
        to_go = 0 if is_done else rows_to_go(reading, recall, confidence)
        counts = len(self._answers), reading.found, reading.unread, positives_left(reading)
        return SearchProgress(*counts, to_go, len(self._passed_over()), is_done)
