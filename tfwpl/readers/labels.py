"""Deciding when two spellings are the same label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

_TRUTH = {
    **dict.fromkeys(("1", "+1", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), False),
}


def tidy(label: str) -> str:
    """Collapse white space, and write `1.0` as `1`."""
    label = " ".join(unicodedata.normalize("NFC", label).split())
    return re.sub(r"^([-+]?\d+)[.,]0{1,2}$", r"\1", label)


def label_key(label: str) -> str:
    key = tidy(unicodedata.normalize("NFKC", label)).casefold()
    return re.sub(r"(?<=\w)\.$", "", key)  # A full stop, typed out of habit.


def truth(cell: str) -> bool | None:
    """The value of a 0/1, true/false or yes/no cell; None for anything else."""
    return _TRUTH.get(label_key(cell))


def flags_as_positions(rows: Sequence[Any]) -> list[list[int]] | None:
    """If the rows are 0/1 lists of one length, where each has a 1."""
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) > 1 for row in rows):
        return None
    if not all(flag in (0, 1) for row in rows for flag in row):
        return None
    return [[place for place, flag in enumerate(row) if flag] for row in rows]


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each spelling to the commonest one of the same label, lower case on a tie."""
    keys = set(map(label_key, counts))
    if len(keys) > 2 and keys <= _TRUTH.keys() and keys - {"-1", "0", "1", "+1"}:
        return {label: "1" if truth(label) else "0" for label in counts}  # 1 beside TRUE.
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in counts.items():
        spellings[label_key(label)][tidy(label)] += count
    usual = {key: max((n, s) for s, n in seen.items())[1] for key, seen in spellings.items()}
    return {label: usual[label_key(label)] for label in counts}
