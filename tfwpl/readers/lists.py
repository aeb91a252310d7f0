"""Reading texts and labels that are already in Python."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tfwpl.arrays import to_numpy
from tfwpl.errors import InputError
from tfwpl.readers.headers import cell_text
from tfwpl.readers.in_memory import as_texts
from tfwpl.readers.labels import flags_as_positions
from tfwpl.readers.rows import LabelledRows


def read_lists(texts: Iterable[Any], labels: Any) -> LabelledRows:
    """Labels are one a text, a collection for each text, or a 0/1 matrix."""
    texts, names = as_texts(texts), getattr(labels, "columns", None)
    if len(getattr(labels, "shape", ())) > 1:
        rows = to_numpy(labels).tolist()
    else:
        rows = np.asarray(labels).tolist() if hasattr(labels, "shape") else list(labels)
    rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]
    if len(texts) != len(rows):
        raise InputError(f"There are {len(texts):,} texts and {len(rows):,} labels.")
    declared = []
    if getattr(labels, "shape", ())[1:] == (1,):
        rows = [label for (label,) in rows]
    elif positions := flags_as_positions(rows):
        declared = [str(name) for name in (range(len(rows[0])) if names is None else names)]
        rows = [[declared[place] for place in row] for row in positions]

    many = list | tuple | set | frozenset
    multi_label = any(isinstance(row, many) for row in rows)
    sets = [
        tuple(filter(str.strip, map(cell_text, row if isinstance(row, many) else [row])))
        for row in rows
    ]
    kept = [row for row, own in enumerate(sets) if own or multi_label]
    notes = (
        [f"Skipped {len(texts) - len(kept):,} text(s) with no label."]
        if len(kept) < len(texts)
        else []
    )
    places = [row + 1 for row in kept]
    return LabelledRows(
        "texts", [texts[n] for n in kept], [sets[n] for n in kept], places, declared, notes
    )
