"""Scoring `(x, y)` with a stored model of the user's own, which has no reader for its inputs."""

from typing import Any, NamedTuple

import numpy as np

from tfwpl.decisions.arrays import read_cells
from tfwpl.errors import InputError, listing
from tfwpl.serving.classifier import Classifier
from tfwpl.store.record import Scored


class ScoredArrays(NamedTuple):
    scored: Scored  # Each token or pixel of a per-token model is a row.
    groups: np.ndarray  # Each row's position in `x`.


def takes_arrays(model: Classifier, data: Any) -> bool:
    """An exported model of texts takes a matrix of labels too, since its labels have no names."""
    card = model.typed_card
    is_matrix = isinstance(data, tuple) and len(getattr(data[-1], "shape", ())) > 1
    return card.kind != "text" or (is_matrix and not card.settings)


def _labels_by_output(y: Any, outputs: dict[str, Any], labels: list[str]) -> list[tuple[Any, Any]]:
    """Each scored output's labels, with what the card says of that output."""
    if isinstance(y, dict) and outputs and outputs.keys() <= y.keys():
        return [(y[name], facts) for name, facts in outputs.items()]
    if isinstance(y, dict | tuple):
        or_dict = f", or as a dict of {listing(outputs)}" * (len(outputs) > 1)
        raise InputError(
            f"Give `y` as one array, with a column for each of {listing(labels)}{or_dict}."
        )
    ignored = (facts["ignore_class"] for facts in outputs.values())
    first = next((value for value in ignored if value is not None), None)
    return [(y, {"columns": len(labels), "ignore_class": first})]


def score_arrays(model: Classifier, data: Any) -> ScoredArrays:
    """Labels that equal the export's `ignore_class`, and masked tokens, are left out."""
    from tfwpl.keras_data import as_rows

    if not (isinstance(data, tuple) and len(data) == 2):
        raise InputError(
            f"{model.path} is not a text model, so give its data in Python, as (x, y)."
        )
    _, y, _ = as_rows(*data)
    reply, outputs = model.predict(data[0]), model.typed_card.data.get("outputs", {})
    scores, blocks, start = reply["score"], [], 0
    is_mask = scores.ndim > 2 and "mask" in reply and reply["mask"].dtype == bool
    mask = reply["mask"] if is_mask else None  # An output of the model's own may have that name.
    for labels, facts in _labels_by_output(y, outputs, model.labels):
        own = scores[..., start : (start := start + facts["columns"])]
        blocks.append(read_cells(labels, own, facts["ignore_class"], mask))
    targets, cells = map(np.hstack, zip(*blocks, strict=True))
    groups = np.arange(len(cells)) // (len(cells) // len(scores))
    if not (known := ~np.isnan(cells).all(axis=1)).any():
        raise InputError("Every label of `y` is ignored.")
    return ScoredArrays(Scored(targets[known], cells[known]), groups[known])
