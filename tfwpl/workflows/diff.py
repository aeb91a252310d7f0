"""Comparing two versions on the same rows."""

from typing import Any

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.arguments import with_labels
from tfwpl.data.partitions import group_numbers, with_families
from tfwpl.decisions.figures import has_both_classes, summarise
from tfwpl.decisions.paired_comparison import paired_comparison, shared_labels
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.release.evaluation_rows import EvaluationRows, learnt_by, read_evaluation_rows
from tfwpl.rows import Rows
from tfwpl.serving.classifier import Classifier, load_text_model


def _by_own_columns(
    model: Classifier, first: EvaluationRows, source: Any, reading: dict[str, Any]
) -> tuple[EvaluationRows, EvaluationRows]:
    """The rows that both models can score, as the first read them and as this one reads them."""
    columns, card = first.corpus.columns, model.typed_card
    is_plain = not (columns.features or card.job.features)
    reads_alike = (is_plain and "text_column" in reading) or not card.reads_other_columns(columns)
    if reads_alike and (card.job.time, card.job.rows_repeat) == (columns.time, columns.rows_repeat):
        return first, first
    with verbosity(False):
        reading = {"label_column": columns.label_columns, **reading}
        second = read_evaluation_rows(model, source, None, reading, columns.group_column)
    if is_plain and second.rows.places != first.rows.places:
        raise InputError("The models read different columns, and some rows have text in only one.")
    _, *shared = np.intersect1d(first.rows.places, second.rows.places, return_indices=True)
    return first.take(shared[0]), second.take(shared[1])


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
            "text": " ".join(filter(None, (rows.text_view[row], rows.features_text(row)))),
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
    shared, *columns = shared_labels(models[0].labels, models[1].labels)
    if not shared:
        both = " against ".join(listing(model.labels) for model in models)
        raise InputError(f"The models share no label: {both}.")
    with verbosity(verbose):
        if others := sorted(set(models[0].labels) ^ set(models[1].labels)):
            note(f"Left out, since only one of the models has them: {listing(others)}.")
        # Either model's groups count for both.
        named = (model.typed_card.job.columns.group_column for model in models)
        group = next(filter(None, named), None)
        source = with_labels(source, labels)
        of_a = read_evaluation_rows(models[0], source, data_dir, reading, group)
        of_a, of_b = _by_own_columns(models[1], of_a, source, reading)
        learnt = of_a.learnt | learnt_by(models[1], of_b.corpus, of_b.rows)
    fair, seen = np.flatnonzero(~learnt | include_seen), int(learnt.sum())
    rows = of_a.rows.take(fair).with_labels(columns[0])
    if not has_both_classes(rows.targets).any():
        raise InputError(
            f"Of the {len(of_a.rows):,} rows of {of_a.corpus.name}, the models learnt from "
            f"{seen:,}. A comparison needs positives and negatives that neither has seen."
        )
    replies, figures = [], []
    for model, read, own_columns in zip(models, (of_a, of_b), columns, strict=True):
        reply = model.predict(read.rows.take(fair))
        replies.append(
            {key: reply[key][:, own_columns] for key in ("score", "probability", "decision")}
        )
        thresholds = [model.card["thresholds"][column] for column in own_columns]
        summary = summarise(shared, rows.targets, replies[-1]["score"], thresholds)
        figures.append({"model": str(model.path), **summary})
    first, second = replies
    groups = group_numbers(with_families(rows))
    return {
        **paired_comparison(shared, rows.targets, first["score"], second["score"], groups),
        "seen": seen,
        "include_seen": include_seen,
        "a": figures[0],
        "b": figures[1],
        "changed": _changed(shared, rows, first, second),
    }
