"""A model's served outputs as the columns of a table."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfwpl.errors import check_integer

_OUTPUTS = ("score", "probability", "decision")


def check_top(top: int | None) -> None:
    if top is not None:
        check_integer("top", top, 1)


def answer_columns(
    reply: Mapping[str, np.ndarray], labels: Sequence[str], top: int | None = None
) -> dict[str, np.ndarray]:
    """The columns of each label or, with `top`, for each of a row's likeliest labels."""
    outputs = [*_OUTPUTS, *["why"] * ("why" in reply)]
    columns = {"top_label": reply["top_label"]} if "top_label" in reply else {}
    if top is None:
        for place, label in enumerate(labels):
            columns.update({f"{label}_{name}": reply[name][:, place] for name in outputs})
        return columns
    rows, order = np.arange(len(reply["score"])), np.argsort(-reply["probability"], kind="stable")
    for rank, places in enumerate(order.T[:top], 1):
        columns[f"label_{rank}"] = np.array(labels)[places]
        columns.update({f"{name}_{rank}": reply[name][rows, places] for name in outputs[1:]})
    return columns
