"""Prodigy's `db-out`: proposals that were accepted or rejected, and choices among options."""

import functools
from collections.abc import Iterable, Sequence

from tfwpl.readers.annotations import NO_LABEL, PENDING, Annotations, Answer, Fields, Unlabelled
from tfwpl.readers.exports.fields import as_object, columns_named, names_in, word
from tfwpl.readers.headers import cell_text, field, name_key
from tfwpl.readers.tables import Export, Table

_VERDICTS = {"accept", "reject", "ignore"}
_MARKS = {"_input_hash", "_task_hash", "_view_id"}
_BOOKKEEPING = {"answer", "options", "config", "score", "priority", "spans", "tokens", "versions"}


def _is_choice(record: Fields) -> bool:
    return any(cell_text(field(record, name)) for name in ("accept", "options"))


class _Verdicts(Annotations):
    without_questions = (
        "a Prodigy export with no 'label' or 'accept', so its texts have no classes. For a plain "
        "yes or no, give --label-column answer."
    )
    item_column = "_input_hash"

    def __init__(self, table: Table) -> None:
        self._columns = {name_key(own): own for own in table.columns}

    def questions(self, records: Iterable[Fields]) -> list[str]:
        asked = {self.asked(own)[0] for own in records if _is_choice(own) or field(own, "label")}
        question = "accept" if "accept" in asked else "label"
        return [self._columns.get(question, question)] if asked else []

    def asked(self, record: Fields) -> list[str]:
        return ["accept" if _is_choice(record) else "label"]

    def is_question(self, column: str) -> bool:
        return name_key(column) in ("accept", "label", "answer")

    def answers(self, record: Fields, question: str) -> Sequence[Answer] | Unlabelled:
        if (verdict := word(field(record, "answer"))) not in ("accept", "reject"):
            return Unlabelled("ignored in Prodigy") if verdict else PENDING
        if name_key(question) == "answer":
            return [Answer((verdict,))]
        if _is_choice(record):
            if verdict == "reject":
                return Unlabelled("rejected in Prodigy")
            style = as_object(field(record, "config")).get("choice_style")
            return [Answer(names_in(field(record, "accept")), None, style and style == "multiple")]
        proposed = names_in(field(record, "label"))
        return [Answer((name,) * (verdict == "accept"), name) for name in proposed] or NO_LABEL


def recognise(table: Table, records: Sequence[Fields]) -> Export | None:
    named = functools.partial(columns_named, table.columns)
    verdicts = {word(field(record, "answer")) for record in records} - {""}
    is_judged = bool(verdicts) and verdicts <= _VERDICTS and bool(named(["label", "accept"]))
    if not is_judged and len(named(_MARKS)) < 2:
        return None
    own = {name for name in table.columns if name.startswith("_")} | named({*_BOOKKEEPING, *_MARKS})
    return Export("Prodigy", ["text"], bookkeeping=own, annotations=_Verdicts(table))
