"""Argilla's records: nested (`to_json`), flat (`to_datasets`, the Hub), and those of Argilla 1."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from tfwpl.readers.annotations import (
    NO_LABEL,
    PENDING,
    Annotations,
    Answer,
    Fields,
    Unlabelled,
    field,
)
from tfwpl.readers.exports.fields import names_in, word
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels.cells import read_cell
from tfwpl.readers.tables import Export, Table

_RESPONSES = ".responses"
_BOOKKEEPING = re.compile(
    r"(?i)status|_server_id|inserted_at|updated_at|fields|metadata|responses|suggestions|vectors"
    r"|.+\.responses\.(users|status)|.+[.-]suggestion([.-](score|agent|metadata))?"
)
_FIRST_BOOKKEEPING = {
    *("inputs", "prediction", "prediction_agent", "annotation_agent", "multi_label", "status"),
    *("explanation", "event_timestamp", "metadata", "metrics", "vectors"),
}
Response = tuple[Any, Any]  # Its value and its status.


def _items(cell: Any) -> list[Any]:
    """A cell's list, also as a CSV prints it: "[['a', 'b'], ['a']]"."""
    if isinstance(cell, str) and re.match(r"\s*\[\s*(array\()?\[", cell):
        return list(map(read_cell, re.findall(r"\[[^\[\]]*\]", cell.strip()[1:])))
    cell = read_cell(cell) if isinstance(cell, str) else cell
    return cell if isinstance(cell, list) else [cell] if cell_text(cell).strip() else []


def _pairs(responses: Any) -> list[Response]:
    objects = [each for each in _items(responses) if isinstance(each, dict)]
    return [(each.get("value"), each.get("status")) for each in objects]


def _is_choice(value: Any) -> bool:
    """Not spans or a ranking, which are lists of objects."""
    return not any(
        isinstance(item, dict) for item in (value if isinstance(value, list) else [value])
    )


class _Records(Annotations):
    without_questions = (
        "an Argilla export in which no record has been given a label. Pending records, "
        "suggestions and spans are not labels."
    )

    @abstractmethod
    def _responses(self, record: Fields, question: str) -> list[Response]: ...

    def questions(self, records: Iterable[Fields]) -> list[str]:
        is_choice: dict[str, bool] = {}
        for record in records:
            for question in self.asked(record):
                if question not in is_choice and (responses := self._responses(record, question)):
                    is_choice[question] = _is_choice(responses[0][0])
        return [question for question in is_choice if is_choice[question]]

    def is_question(self, column: str) -> bool:
        return column.lower().endswith(_RESPONSES)

    def answers(self, record: Fields, question: str) -> Sequence[Answer] | Unlabelled:
        if (status := word(field(record, "status"))) == "discarded":
            return Unlabelled("discarded in Argilla")
        responses = self._responses(record, question)
        if status in ("pending", "default", "edited") or not responses:
            return NO_LABEL if status == "completed" else PENDING
        answers = [
            Answer(names_in(value), None, isinstance(value, list))
            for value, own in responses
            if value is not None and _is_choice(value) and word(own) in ("", "submitted")
        ]
        return answers or Unlabelled("only drafts or discarded responses")


class _Nested(_Records):
    def asked(self, record: Fields) -> Iterable[str]:
        responses = record.get("responses")
        return [name + _RESPONSES for name in responses] if isinstance(responses, dict) else []

    def _responses(self, record: Fields, question: str) -> list[Response]:
        if question not in self.asked(record):
            return []
        return _pairs(record["responses"][question.removesuffix(_RESPONSES)])


class _Flat(_Records):
    def asked(self, record: Fields) -> Iterable[str]:
        return filter(self.is_question, record)

    def _responses(self, record: Fields, question: str) -> list[Response]:
        values, statuses = _items(record.get(question)), _items(field(record, f"{question}.status"))
        return list(zip(values, [*statuses, *[None] * len(values)], strict=False))


class _Feedback(_Records):
    """Argilla 1's `FeedbackDataset`, with a column of responses for each question."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns

    def is_question(self, column: str) -> bool:
        return column in self._columns

    def asked(self, record: Fields) -> Iterable[str]:
        return self._columns

    def _responses(self, record: Fields, question: str) -> list[Response]:
        return _pairs(record.get(question))


class _Classified(_Feedback):
    """Argilla 1's `TextClassificationRecord`, with one annotation."""

    def _responses(self, record: Fields, question: str) -> list[Response]:
        value = record.get(question)
        return [(read_cell(value), None)] if cell_text(value).strip() else []


def _fields(record: Fields) -> Fields:
    parts = [record.get(name) for name in ("metadata", "fields")]
    return {name: cell for part in parts if isinstance(part, dict) for name, cell in part.items()}


def recognise(table: Table, records: Sequence[Fields]) -> Export | None:
    columns = table.columns
    own = set(filter(_BOOKKEEPING.fullmatch, columns))
    if "responses" in columns and all(isinstance(each.get("fields"), dict) for each in records):
        fields = {field for record in records for field in record["fields"]}
        table.add_fields(_fields, records)
        own = set(table.columns) - {"id", *fields}
        return Export("Argilla", bookkeeping=own, annotations=_Nested())
    answered = [column for column in columns if column.lower().endswith(_RESPONSES)]
    openings = {cell_text(record.get(column))[:1] for record in records for column in answered}
    if "[" in openings or (openings == {""} and own) or {"_server_id", "status"} <= own:
        return Export("Argilla", bookkeeping=own, annotations=_Flat())
    if asked := [column for column in columns if f"{column}-suggestion" in own]:
        return Export("Argilla", bookkeeping=own, annotations=_Feedback(asked))
    if {"annotation", "annotation_agent", "status"} <= set(columns):
        classified = _Classified(["annotation"])
        return Export("Argilla", ["text"], bookkeeping=_FIRST_BOOKKEEPING, annotations=classified)
    return None
