"""Deciding when two spellings are the same label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

_TRUTH = {
    **dict.fromkeys(("1", "+1", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), False),
}


def tidy(label: str) -> str:
    """Collapse white space, and write `1.0` as `1`."""
    label = " ".join(unicodedata.normalize("NFC", label).split())
    return re.sub(r"^([-+]?\d+)[.,]0{1,2}$", r"\1", label)


def label_key(label: str) -> str:
    return tidy(label).casefold()


def truth(cell: str) -> bool | None:
    """The value of a 0/1, true/false or yes/no cell; None for anything else."""
    return _TRUTH.get(label_key(cell))


def usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Map each spelling to the commonest one of the same label, lower case on a tie."""
    counts = Counter(labels)
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in counts.items():
        spellings[label_key(label)][tidy(label)] += count
    usual = {key: max((n, s) for s, n in seen.items())[1] for key, seen in spellings.items()}
    return {label: usual[label_key(label)] for label in counts}
