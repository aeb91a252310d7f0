"""Argilla's records: nested (`to_json`), flat (`to_datasets`, the Hub), and those of Argilla 1."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tfwpl.readers.annotations import NO_LABEL, PENDING, Annotations, Answer, Fields, Unlabelled
from tfwpl.readers.exports.fields import as_object, names_in, objects, word
from tfwpl.readers.headers import cell_text, field
from tfwpl.readers.labels.cells import read_cell
from tfwpl.readers.tables import Export, Table

_RESPONSES = ".responses"
_BOOKKEEPING = re.compile(
    r"(?i)status|_server_id|inserted_at|updated_at|fields|metadata|responses|suggestions|vectors"
    r"|.+\.responses\.(users|status)|.+[.-]suggestion([.-](score|agent|metadata))?"
)
_V1_BOOKKEEPING = {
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


def _feedback(record: Fields, question: str) -> list[Response]:
    """Argilla 1's `FeedbackDataset`, with a column of responses for each question."""
    return [(own.get("value"), own.get("status")) for own in objects(_items(record.get(question)))]


def _classified(record: Fields, question: str) -> list[Response]:
    """Argilla 1's `TextClassificationRecord`, with one annotation."""
    value = record.get(question)
    return [(read_cell(value), None)] if cell_text(value).strip() else []


def _nested(record: Fields, question: str) -> list[Response]:
    return _feedback(as_object(record.get("responses")), question.removesuffix(_RESPONSES))


def _flat(record: Fields, question: str) -> list[Response]:
    values, statuses = _items(record.get(question)), _items(field(record, f"{question}.status"))
    return list(zip(values, [*statuses, *[None] * len(values)], strict=False))


def _is_choice(value: Any) -> bool:
    """Not spans or a ranking, which are lists of objects."""
    return not (isinstance(value, dict) or objects(value))


class _Records(Annotations):
    without_questions = (
        "an Argilla export in which no record has been given a label. Pending records, "
        "suggestions and spans are not labels."
    )

    def __init__(self, responses: Callable[[Fields, str], list[Response]], *columns: str) -> None:
        """Argilla 1 has its questions as `columns`. Later ones end in ".responses"."""
        self._responses, self._columns = responses, columns

    def asked(self, record: Fields) -> Iterable[str]:
        if self._responses is _nested:
            return [name + _RESPONSES for name in as_object(record.get("responses"))]
        return self._columns or filter(self.is_question, record)

    def questions(self, records: Iterable[Fields]) -> list[str]:
        is_choice: dict[str, bool] = {}
        for record in records:
            for question in self.asked(record):
                if question not in is_choice and (responses := self._responses(record, question)):
                    is_choice[question] = _is_choice(responses[0][0])
        return [question for question in is_choice if is_choice[question]]

    def is_question(self, column: str) -> bool:
        return column in self._columns if self._columns else column.lower().endswith(_RESPONSES)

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


def _fields(record: Fields) -> Fields:
    return as_object(record.get("metadata")) | as_object(record.get("fields"))


def recognise(table: Table, records: Sequence[Fields]) -> Export | None:
    columns = table.columns
    own = set(filter(_BOOKKEEPING.fullmatch, columns))
    if "responses" in columns and all(isinstance(each.get("fields"), dict) for each in records):
        fields = {name for record in records for name in record["fields"]}
        table.add_fields(_fields, records)
        own = set(table.columns) - {"id", *fields}
        return Export("Argilla", bookkeeping=own, annotations=_Records(_nested))
    answered = [column for column in columns if column.lower().endswith(_RESPONSES)]
    openings = {cell_text(record.get(column))[:1] for record in records for column in answered}
    if "[" in openings or (openings == {""} and own) or {"_server_id", "status"} <= own:
        return Export("Argilla", bookkeeping=own, annotations=_Records(_flat))
    if asked := [column for column in columns if f"{column}-suggestion" in own]:
        return Export("Argilla", bookkeeping=own, annotations=_Records(_feedback, *asked))
    if {"annotation", "annotation_agent", "status"} <= set(columns):
        classified = _Records(_classified, "annotation")
        return Export("Argilla", ["text"], bookkeeping=_V1_BOOKKEEPING, annotations=classified)
    return None
