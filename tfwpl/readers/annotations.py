"""What is known of a row's labels, and how an annotation tool's export is asked for them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Unlabelled:
    """A row whose labels are not known, which is not a row that has none."""

    reason: str


Labels = tuple[str, ...] | Unlabelled
Fields = dict[str, Any]
NO_LABEL, PENDING = Unlabelled("no label"), Unlabelled("pending, with no answer yet")


class Answer(NamedTuple):
    """One person's answer on one text."""

    chosen: tuple[str, ...]
    about: str | None = None  # The one label that was proposed, if the others were not offered.
    several: bool | None = None  # Whether several could be chosen, if the export says.


class Annotations(ABC):
    """A question is a column that holds answers, or the name under which they are nested."""

    without_questions = ""  # Why a file that has none gives no labels, if that is so.
    item_column: str | None = None  # The same in all the rows that answer for one text.

    @abstractmethod
    def questions(self, records: Iterable[Fields]) -> list[str]:
        """Those that give labels. Empty if they cannot be told from other columns."""

    @abstractmethod
    def asked(self, record: Fields) -> Iterable[str]:
        """The questions that one record may have answers to."""

    @abstractmethod
    def is_question(self, column: str) -> bool: ...

    @abstractmethod
    def answers(self, record: Fields, question: str) -> Sequence[Answer] | Unlabelled: ...
