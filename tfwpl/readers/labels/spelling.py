"""Deciding when two spellings are the same label."""

import functools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from tfwpl.errors import InputError

_TRUTH = {
    **dict.fromkeys(("1", "+1", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), False),
}
MAX_LABELS = 2_000
GAPS = frozenset({"NA", "NaN", "nan", "<NA>", "NULL"})  # As R, NumPy, pandas and SQL print one.
FASTTEXT_MARK = "__label__"
_WHOLE = re.compile(r"^([-+]?\d+)(?:[.,]0{1,2}|(?:\.0*)?[eE]\+00)$")


def check_label_count(labels: int) -> None:
    if labels > MAX_LABELS:
        raise InputError(
            f"There are {labels:,} different labels; the limit is {MAX_LABELS:,}. "
            "Is the label column the right one?"
        )


def _spaced(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())


def tidy(label: str) -> str:
    """Collapse white space, and write `1.0` as `1`."""
    return _WHOLE.sub(r"\1", _spaced(label))


def _code_key(label: str) -> str:
    key = _spaced(unicodedata.normalize("NFKC", label)).casefold().removeprefix(FASTTEXT_MARK)
    key = key.replace("\N{MINUS SIGN}", "-")
    return re.sub(r"(?<=\w)\.$", "", key)  # A full stop, typed out of habit.


@functools.lru_cache(4096)
def label_key(label: str) -> str:
    return _WHOLE.sub(r"\1", _code_key(label))


def are_codes(labels: Iterable[str]) -> bool:
    """Whether a number occurs with two counts of zeros, as the diagnoses 250.0 and 250.00 do.

    4 beside 4.0 is one rating, unless others are such as 401.1.
    """
    keys = {key.replace(",", ".") for key in map(_code_key, labels)}
    has_fractions = any(re.fullmatch(r"[a-z]?\d+\.(?!0*$|50?$)\d+", key) for key in keys)
    wholes = {key for key in keys if _WHOLE.match(key) or (has_fractions and key.isdecimal())}
    return len(set(map(tidy, wholes))) < len(wholes) and not set(map(tidy, keys)) <= _TRUTH.keys()


def key_for(labels: Iterable[str]) -> Callable[[str], str]:
    """The function that gives two spellings the same key if they are one of these labels."""
    return _code_key if are_codes(labels) else label_key


def truth(cell: str) -> bool | None:
    """The value of a 0/1, true/false or yes/no cell; None for anything else."""
    return _TRUTH.get(label_key(cell))


def an_amount(labels: Iterable[str]) -> str | None:
    """One of the labels, if they are shares or measurements rather than ratings or codes."""
    keys = {label_key(label).replace(",", "."): label for label in sorted(labels)}
    if not all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]\d+)? ?%?", key) for key in keys if key):
        return None
    numbers = {key: float(key.rstrip(" %")) for key in keys if key}
    are_shares = all(0 <= number <= 1 or number == -1 for number in numbers.values())
    for key, number in numbers.items():
        if (number % 1 and (are_shares or re.search(r"\.\d{4}", key))) or key.endswith("%"):
            return keys[key]
    return None


def usual_spellings(counts: Mapping[str, int], codes: bool = False) -> dict[str, str]:
    """Map each spelling to the commonest one of the same label, lower case on a tie."""
    key, written = (_code_key, _spaced) if codes or are_codes(counts) else (label_key, tidy)
    keys = set(map(key, counts))
    if len(keys) > 2 and keys <= _TRUTH.keys() and keys - {"-1", "0", "1", "+1"}:
        return {label: "1" if truth(label) else "0" for label in counts}  # 1 beside TRUE.
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in counts.items():
        spellings[key(label)][written(label)] += count
    usual = {own: max((n, s) for s, n in seen.items())[1] for own, seen in spellings.items()}
    return {label: usual[key(label)] for label in counts}
