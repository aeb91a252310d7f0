"""Two versions on the same rows."""

from typing import Any

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.corpus import Examples
from tfwpl.data.partitions import group_numbers
from tfwpl.decisions.figures import has_both_classes, summarise
from tfwpl.decisions.pairing import paired_comparison
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.serving.classifier import Classifier, load_text_model
from tfwpl.workflows.preparing import with_labels
from tfwpl.workflows.unseen import read_judged


def _shared_labels(a: Classifier, b: Classifier) -> list[str]:
    if not (shared := [label for label in a.labels if label in b.labels]):
        raise InputError(
            f"The models share no label: {listing(a.labels)} against {listing(b.labels)}."
        )
    if others := sorted(set(a.labels) ^ set(b.labels)):
        note(f"Left out, since only one of the models has them: {listing(others)}.")
    return shared


def _changed(
    labels: list[str], rows: Examples, a: dict[str, np.ndarray], b: dict[str, np.ndarray]
) -> list[dict[str, Any]]:
    """The decisions that differ, the largest change of probability first."""
    changed = np.argwhere(a["decision"] != b["decision"])
    moved = np.abs(a["probability"] - b["probability"])[tuple(changed.T)]
    return [
        {
            "row": rows.places[row],
            "label": labels[column],
            "truth": bool(rows.targets[row, column]),
            "a": bool(a["decision"][row, column]),
            "b": bool(b["decision"][row, column]),
            "text": rows.texts[row],
        }
        for row, column in changed[np.argsort(-moved, kind="stable")]
    ]


def diff(
    a: StrPath | Classifier,
    b: StrPath | Classifier,
    source: Any,
    labels: Any = None,
    *,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Compare version `b` with version `a`, as `tfwpl diff --json` does.

    "verdict" is "better", "worse" or "same", in macro AP. "macro" and "labels" have the paired
    intervals, "a" and "b" each model's own figures, and "changed" the decisions that differ. Rows
    that either model learnt from are left out, and "seen" counts them.
    """
    models = load_text_model(a), load_text_model(b)
    with verbosity(verbose):
        shared = _shared_labels(*models)
        judged = read_judged(models, with_labels(source, labels), data_dir, reading)
    rows = judged.unseen.columns([models[0].labels.index(label) for label in shared])
    seen = int(judged.learnt.sum())
    if not has_both_classes(rows.targets).any():
        raise InputError(
            f"Of the {len(judged.examples):,} rows of {judged.corpus.name}, the models learnt from "
            f"{seen:,}. A comparison needs positives and negatives that neither has seen."
        )
    replies, figures = [], []
    for model in models:
        columns, reply = list(map(model.labels.index, shared)), model.predict(rows.texts)
        replies.append(
            {key: reply[key][:, columns] for key in ("score", "probability", "decision")}
        )
        thresholds = [model.card["thresholds"][column] for column in columns]
        own = summarise(shared, rows.targets, replies[-1]["score"], thresholds)
        figures.append({"model": str(model.path), **own})
    first, second = replies
    return {
        **paired_comparison(
            shared, rows.targets, first["score"], second["score"], group_numbers(rows)
        ),
        "seen": seen,
        "a": figures[0],
        "b": figures[1],
        "changed": _changed(shared, rows, first, second),
    }
