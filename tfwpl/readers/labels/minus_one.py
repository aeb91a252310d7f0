"""What -1 means among labels: "no" beside +1 alone, and otherwise "not known" or a class."""

import re
from collections.abc import Collection
from typing import Any

from tfwpl.errors import InputError
from tfwpl.readers.annotations import Labels, Unlabelled
from tfwpl.readers.headers import cell_text, name_key
from tfwpl.readers.labels.spelling import label_key, truth
from tfwpl.readers.options import ReadingOptions

CLASS, UNLABELLED, NEGATIVE = "class", "unlabelled", "negative"
MARKED = Unlabelled("-1, which means unlabelled")
BLANK = 2  # The sign of a flag that is neither 1, 0 nor -1.
_OPINION = re.compile(r"\b(sentiment|polarity|stance)\b")
_YES_OR_NO = re.compile(r"^(is|has) |\b(included|relevant)$")


def is_minus_one(cell: Any) -> bool:
    return label_key(cell_text(cell)) == "-1"


def sign(cell: Any) -> int | None:
    """1, 0, -1 or `BLANK`. None for a cell that is no flag."""
    if not (text := cell_text(cell).strip()):
        return BLANK
    return None if (flag := truth(text)) is None else -1 if is_minus_one(text) else int(flag)


def settled_meaning(options: ReadingOptions) -> str | None:
    """What -1 means, if the user said so or the model's training data showed it."""
    if meaning := options.minus_one or options.trained.minus_one:
        return meaning
    if not (known := set(map(label_key, options.known_labels))) >= {"-1"}:
        return None
    return NEGATIVE if known <= {"-1", "1", "+1"} else CLASS


def ambiguous(where: str, beside: str) -> InputError:
    return InputError(
        f"{where} has -1 {beside}. If -1 means unlabelled, give --minus-one unlabelled to skip "
        "those rows. If it is an answer, give --minus-one class."
    )


def _meaning_among(others: set[str], options: ReadingOptions, where: str, column: str) -> str:
    settled = settled_meaning(options)
    if settled in (CLASS, UNLABELLED):
        return settled
    if others <= {"1", "+1"} and (others or settled):
        return NEGATIVE
    if options.known_labels and not settled:  # The model has no such class.
        return UNLABELLED
    if any(re.fullmatch(r"-\d[\d.,]*", label) for label in others):  # A scale.
        return CLASS
    if not any(re.fullmatch(r"\+?\d+", label) for label in others):  # Among names, or alone.
        return UNLABELLED
    if others <= {"0", "1", "+1"} and not settled:
        if _OPINION.search(name_key(column)):
            return CLASS
        if _YES_OR_NO.search(name_key(column)) and others != {"0"}:  # Access writes true as -1.
            return UNLABELLED
    raise ambiguous(where, "beside 0 and 1" if others == {"0", "1"} else "beside other numbers")


def resolve_names(
    label_sets: list[Labels], options: ReadingOptions, where: str, column: str = ""
) -> tuple[list[Labels], str | None]:
    """The same rows, with those that -1 leaves unlabelled marked; and its meaning, if it occurs."""
    distinct = [own for own in set(label_sets) if isinstance(own, tuple)]
    if not (marked := {own for own in distinct if any(map(is_minus_one, own))}):
        return label_sets, None
    others = {label_key(label) for own in distinct for label in own} - {"-1"}
    if (meaning := _meaning_among(others, options, where, column)) == UNLABELLED:
        label_sets = [MARKED if own in marked else own for own in label_sets]
    return label_sets, meaning


def check_parts_agree(meanings: Collection[str | None], labels: Collection[str], name: str) -> None:
    """Each part of a file is read alone, and one of them may by chance have no 0."""
    if NEGATIVE in meanings and (UNLABELLED in meanings or "0" in labels):
        raise ambiguous(name, "beside 0 and 1")
