"""Label Studio: tasks with nested annotations (JSON), or a row an annotation (JSON-MIN, CSV)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfwpl.readers.annotations import PENDING, Annotations, Answer, Fields, Unlabelled
from tfwpl.readers.exports.fields import as_object, columns_named, names_in, objects, word
from tfwpl.readers.headers import cell_text, field
from tfwpl.readers.labels.spelling import tidy
from tfwpl.readers.tables import Export, Table

_FLAT_MARKS = {"annotation_id", "annotator", "lead_time"}
_FLAT_BOOKKEEPING = {*_FLAT_MARKS, "created_at", "updated_at", "agreement"}
_WRAPPED = re.compile(r"""\[?\{["'](choices|taxonomy)["']:""")
_KINDS = "choices", "taxonomy", "rating"


def _annotations(task: Fields) -> list[Fields]:
    return objects(task.get("annotations") or task.get("completions"))


def _is_in_force(annotation: Fields) -> bool:
    """Whether it was neither skipped by its annotator, nor rejected by its latest review."""
    reviews = sorted(objects(annotation.get("reviews")), key=lambda own: own.get("id") or 0)
    return not (
        annotation.get("was_cancelled")
        or annotation.get("skipped")
        or annotation.get("last_action") == "rejected"
        or (reviews and reviews[-1].get("accepted") is False)
    )


def _results(annotation: Fields) -> Iterator[tuple[str, str, Any]]:
    """The question, kind and value of each result that is about the whole text."""
    for result in objects(annotation.get("result")):
        if isinstance(value := result.get("value"), dict) and "start" not in value:
            name = tidy(cell_text(result.get("from_name")))
            yield from ((name, kind, value[kind]) for kind in _KINDS if kind in value)


class _NestedTasks(Annotations):
    without_questions = (
        "a Label Studio export in which no task has been given a choice. Spans, drafts and "
        "predictions are not labels."
    )

    def __init__(self) -> None:
        self._questions: dict[str, str] = {}

    def questions(self, records: Iterable[Fields]) -> list[str]:
        for task in records:
            for annotation in _annotations(task):
                self._questions.update((name, kind) for name, kind, _ in _results(annotation))
        choices = [name for name, kind in self._questions.items() if kind != "rating"]
        return choices or list(self._questions)

    def asked(self, record: Fields) -> Iterable[str]:
        return {name for own in _annotations(record) for name, _, _ in _results(own)} or {""}

    def is_question(self, column: str) -> bool:
        return column in self._questions

    def answers(self, record: Fields, question: str) -> Sequence[Answer] | Unlabelled:
        if not (standing := list(filter(_is_in_force, _annotations(record)))):
            return Unlabelled("skipped or rejected") if _annotations(record) else PENDING
        answers = []
        for annotation in [own for own in standing if own.get("ground_truth")] or standing:
            values = [
                value if kind == "rating" else {kind: value}
                for name, kind, value in _results(annotation)
                if name == question
            ]
            answers.append(Answer(tuple(name for value in values for name in names_in(value))))
        return answers


class _FlatAnnotations(Annotations):
    item_column = "id"

    def questions(self, records: Iterable[Fields]) -> list[str]:
        """A cell with several choices is wrapped, which no column of the tasks' own data is."""
        cells = ((name, cell_text(cell)) for record in records for name, cell in record.items())
        return list(dict.fromkeys(name for name, cell in cells if _WRAPPED.match(cell)))

    def asked(self, record: Fields) -> Iterable[str]:
        return columns_named(record, ["annotation_id"])

    def is_question(self, column: str) -> bool:
        return not columns_named([column], _FLAT_BOOKKEEPING)

    def answers(self, record: Fields, question: str) -> Sequence[Answer] | Unlabelled:
        chosen = names_in(record.get(question))
        is_annotated = bool(word(field(record, "annotation_id")))
        return [Answer(chosen)] if chosen or is_annotated else PENDING


def recognise(table: Table, records: Sequence[Fields]) -> Export | None:
    columns = set(table.columns)
    if columns_named(columns, ["annotation_id"]) and len(columns_named(columns, _FLAT_MARKS)) > 1:
        own = columns_named(columns, _FLAT_BOOKKEEPING)
        return Export("Label Studio", bookkeeping=own, annotations=_FlatAnnotations())
    is_nested = all(isinstance(record.get("data"), dict) for record in records)
    if not (is_nested and columns & {"annotations", "completions", "predictions"}):
        return None
    table.add_fields(lambda task: as_object(task.get("data")), records)
    return Export("Label Studio", bookkeeping=columns - {"id"}, annotations=_NestedTasks())
