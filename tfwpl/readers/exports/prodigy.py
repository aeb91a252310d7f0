"""Prodigy's `db-out`: proposals that were accepted or rejected, and choices among options."""

from collections.abc import Iterable, Sequence

from tfwpl.errors import InputError
from tfwpl.readers.exports.annotations import PENDING, Annotations, Answer, Record, names_in
from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels import NO_LABEL, Unlabelled
from tfwpl.readers.tables import Export, Table

_VERDICTS = {"accept", "reject", "ignore"}
_MARKS = {"_input_hash", "_task_hash", "_view_id"}
_BOOKKEEPING = {"answer", "options", "config", "score", "priority", "spans", "tokens", "versions"}


def _verdict(record: Record) -> str:
    return cell_text(record.get("answer")).strip().casefold()


def _is_choice(record: Record) -> bool:
    return any(cell_text(record.get(name)) for name in ("accept", "options"))


class _Tasks(Annotations):
    item_column = "_input_hash"

    def __init__(self, name: str) -> None:
        self._name = name

    def questions(self, records: Iterable[Record]) -> list[str]:
        found = {"accept" if _is_choice(own) else own.get("label") and "label" for own in records}
        if not found & {"accept", "label"}:
            raise InputError(
                f"{self._name} is a Prodigy export with no 'label' or 'accept', so its texts have "
                "no classes. For a plain yes or no, give --label-column answer."
            )
        return ["accept" if "accept" in found else "label"]

    def asked(self, record: Record) -> Iterable[str]:
        return ["accept" if _is_choice(record) else "label"]

    def is_question(self, column: str) -> bool:
        return column in ("accept", "label", "answer")

    def answers(self, record: Record, question: str) -> Sequence[Answer] | Unlabelled:
        if (verdict := _verdict(record)) not in ("accept", "reject"):
            return Unlabelled("ignored in Prodigy") if verdict else PENDING
        if question == "answer":
            return [Answer((verdict,))]
        if _is_choice(record):
            if verdict == "reject":
                return Unlabelled("rejected in Prodigy")
            config = record.get("config")
            style = config.get("choice_style") if isinstance(config, dict) else None
            return [Answer(names_in(record.get("accept")), None, style and style == "multiple")]
        proposed = names_in(record.get("label"))
        return [Answer((name,) * (verdict == "accept"), name) for name in proposed] or NO_LABEL


def recognise(table: Table, records: Sequence[Record]) -> Export | None:
    columns = set(table.columns)
    verdicts = set(map(_verdict, records)) - {""}
    is_judged = bool(verdicts) and verdicts <= _VERDICTS and bool(columns & {"label", "accept"})
    if not is_judged and len(columns & _MARKS) < 2:
        return None
    own = {name for name in columns if name.startswith("_") or name in _BOOKKEEPING}
    return Export("Prodigy", ["text"], bookkeeping=own, annotations=_Tasks(table.name))
