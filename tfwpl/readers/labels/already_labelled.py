"""Which rows of a file that is only partly labelled have their labels already."""

from collections.abc import Sequence
from typing import Any

from tfwpl.readers.annotations import Annotations, Fields, Unlabelled
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels.cells import read_cell
from tfwpl.readers.labels.minus_one import CLASS, NEGATIVE, is_minus_one, settled_meaning
from tfwpl.readers.labels.spelling import GAPS
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.tables import Table, TableRow


def _holds_minus_one(cell: Any) -> bool:
    if "1" not in cell_text(cell):
        return False
    try:
        value = read_cell(cell)
    except ValueError:
        return False
    value = list(value.values()) if isinstance(value, dict) else value
    return any(map(is_minus_one, value if isinstance(value, list) else [value]))


def _is_answered(
    annotations: Annotations, record: Fields, questions: list[str], options: ReadingOptions
) -> bool:
    """A rejected proposal is an answer only with two labels, since it then implies the other."""
    for question in questions or annotations.asked(record):
        answers = annotations.answers(record, question)
        if not isinstance(answers, Unlabelled) and any(
            own.chosen or not own.about or len(options.known_labels) <= 2 for own in answers
        ):
            return True
    return False


def are_labelled(
    table: Table, rows: Sequence[TableRow], columns: list[str], options: ReadingOptions
) -> list[bool]:
    """Whether each row has labels. -1 counts only if the model learnt it as an answer."""
    annotations = table.export.annotations
    if annotations and all(map(annotations.is_question, columns)):
        return [_is_answered(annotations, table.record(own), columns, options) for _, own in rows]
    if not columns:
        return [False] * len(rows)
    gaps = {"", "[]", *GAPS} - {*options.known_labels}
    is_answer = settled_meaning(options) in (CLASS, NEGATIVE)
    cells = zip(*(table.cells(rows, c) for c in table.list_parts(columns) or columns), strict=True)
    return [
        any(cell_text(cell).strip() not in gaps for cell in own)
        and (is_answer or not any(map(_holds_minus_one, own)))
        for own in cells
    ]
