"""Two versions on the same rows."""

from typing import Any

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.partitions import group_numbers, with_families
from tfwpl.decisions.figures import has_both_classes, summarise
from tfwpl.decisions.paired_comparison import paired_comparison
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.release.evaluation_rows import EvaluationRows, learnt_by, read_evaluation_rows
from tfwpl.rows import Rows
from tfwpl.serving.classifier import Classifier, load_text_model
from tfwpl.workflows.preparing import with_labels


def _shared_labels(a: Classifier, b: Classifier) -> list[str]:
    if not (shared := [label for label in a.labels if label in b.labels]):
        raise InputError(
            f"The models share no label: {listing(a.labels)} against {listing(b.labels)}."
        )
    if others := sorted(set(a.labels) ^ set(b.labels)):
        note(f"Left out, since only one of the models has them: {listing(others)}.")
    return shared


def _text_columns(model: Classifier) -> list[str] | None:
    return model.typed_card.source_columns.text_columns or None


def _reread(
    model: Classifier, first: EvaluationRows, source: Any, reading: dict[str, Any]
) -> EvaluationRows:
    """The same rows by this model's own text columns, if the table has them."""
    columns, own = first.corpus.columns, _text_columns(model) or []
    if "text_column" in reading or not set(own) <= set(columns.all_columns):
        return first
    with verbosity(False):
        labels = {"label_column": columns.label_columns}
        second = read_evaluation_rows(
            model, source, None, {**labels, **reading}, columns.group_column
        )
    if list(second.examples.places) != list(first.examples.places):
        raise InputError("The models read different columns, and some rows have text in only one.")
    return second


def _changed(
    labels: list[str], rows: Rows, a: dict[str, np.ndarray], b: dict[str, np.ndarray]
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
            "text": rows.text_view[row],
        }
        for row, column in changed[np.argsort(-moved, kind="stable")]
    ]


def diff(
    a: StrPath | Classifier,
    b: StrPath | Classifier,
    source: Any,
    labels: Any = None,
    *,
    include_seen: bool = False,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Compare version `b` with version `a`, as `tfwpl diff --json` does.

    "verdict" is "better", "worse" or "same", in macro AP. "macro" and "labels" have the paired
    intervals, "a" and "b" each model's own figures, and "changed" the decisions that differ. Rows
    that either model learnt from, their near copies and the rows of learnt groups are left out,
    unless `include_seen`, and "seen" counts them.
    """
    models = load_text_model(a), load_text_model(b)
    with verbosity(verbose):
        shared = _shared_labels(*models)
        # Either model's groups count for both.
        named = (model.typed_card.job.columns.group_column for model in models)
        group = next(filter(None, named), None)
        judged = read_evaluation_rows(
            models[0], with_labels(source, labels), data_dir, reading, group
        )
        other = judged
        if _text_columns(models[1]) not in (None, _text_columns(models[0])):
            other = _reread(models[1], judged, with_labels(source, labels), reading)
        learnt = judged.learnt | learnt_by(models[1], other.corpus, other.examples)
    fair, seen = np.flatnonzero(~learnt | include_seen), int(learnt.sum())
    rows = judged.examples.take(fair).with_labels(
        [models[0].labels.index(label) for label in shared]
    )
    if not has_both_classes(rows.targets).any():
        raise InputError(
            f"Of the {len(judged.examples):,} rows of {judged.corpus.name}, the models learnt from "
            f"{seen:,}. A comparison needs positives and negatives that neither has seen."
        )
    replies, figures = [], []
    for model, own_rows in zip(models, (rows, other.examples.take(fair)), strict=True):
        columns, reply = list(map(model.labels.index, shared)), model.predict(own_rows.text_view)
        replies.append(
            {key: reply[key][:, columns] for key in ("score", "probability", "decision")}
        )
        thresholds = [model.card["thresholds"][column] for column in columns]
        own = summarise(shared, rows.targets, replies[-1]["score"], thresholds)
        figures.append({"model": str(model.path), **own})
    first, second = replies
    return {
        **paired_comparison(
            shared,
            rows.targets,
            first["score"],
            second["score"],
            group_numbers(with_families(rows)),
        ),
        "seen": seen,
        "include_seen": include_seen,
        "a": figures[0],
        "b": figures[1],
        "changed": _changed(shared, rows, first, second),
    }
