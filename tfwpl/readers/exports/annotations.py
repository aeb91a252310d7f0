"""What an annotation tool's export says of a row, beyond its cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tfwpl.readers.headers import cell_text, name_key
from tfwpl.readers.label_cells import read_cell
from tfwpl.readers.labels import Unlabelled, label_key

Fields = dict[str, Any]
PENDING = Unlabelled("pending, with no answer yet")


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


def field(record: Fields, name: str) -> Any:
    """A cell by its column's name, which a spreadsheet's user may have put in another case."""
    if name in record:
        return record[name]
    key = name_key(name)
    return next((cell for own, cell in record.items() if name_key(own) == key), None)


def word(cell: Any) -> str:
    """A status, however it is spelt."""
    return label_key(cell_text(cell))


def columns_named(columns: Iterable[str], names: Iterable[str]) -> set[str]:
    keys = set(map(name_key, names))
    return {column for column in columns if name_key(column) in keys}


def names_in(cell: Any) -> tuple[str, ...]:
    """The labels of one answer, also as a CSV prints them."""
    value = read_cell(cell)
    if isinstance(value, dict):
        value = [name for name, flag in value.items() if flag == 1]
    return tuple(filter(str.strip, map(cell_text, value if isinstance(value, list) else [value])))
