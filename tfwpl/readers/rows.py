"""What every reader returns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfwpl.errors import InputError
from tfwpl.rows import Place

MAX_LABELS = 2_000


class LabelledRows(NamedTuple):
    """Texts with their labels as the source spells them, and where in the source each one is."""

    name: str
    texts: Sequence[str]
    label_sets: Sequence[tuple[str, ...]]
    places: Sequence[Place]
    declared: Sequence[str] = ()  # Labels that exist even if no text has them.
    notes: Sequence[str] = ()  # What the reader guessed or skipped.
    columns: Mapping[str, Any] | None = None  # How a table was read, for `ReadingOptions.like`.
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    features: Mapping[str, np.ndarray] | None = None
    records: Mapping[Place, dict[str, Any]] | None = None  # With `ReadingOptions.keep_rows`.


def check_label_count(labels: int) -> None:
    if labels > MAX_LABELS:
        raise InputError(
            f"There are {labels:,} different labels; the limit is {MAX_LABELS:,}. "
            "Is the label column the right one?"
        )
