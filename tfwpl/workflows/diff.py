"""Comparing two versions on the same rows."""

from typing import Any, NamedTuple

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.arguments import with_labels
from tfwpl.data.partitions import group_numbers, with_families
from tfwpl.decisions.figures import has_both_classes, summarise
from tfwpl.decisions.paired_comparison import paired_comparison, shared_labels
from tfwpl.decisions.service_weights import service_weights
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.corpus import aligned
from tfwpl.release.evaluation_arrays import score_arrays, takes_arrays
from tfwpl.release.evaluation_rows import EvaluationRows, learnt_by, read_evaluation_rows
from tfwpl.rows import Rows
from tfwpl.serving.classifier import Classifier, as_classifier, load_text_model
from tfwpl.store.record import Scored


class _Compared(NamedTuple):
    scored: list[Scored]  # For each model, with all of its own labels.
    groups: np.ndarray
    seen: int = 0
    rows: Rows | None = None  # None for arrays.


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


def _on_rows(
    models: list[Classifier],
    source: Any,
    include_seen: bool,
    data_dir: Any,
    reading: dict[str, Any],
) -> _Compared:
    # Either model's groups count for both.
    named = (load_text_model(model).typed_card.job.columns.group_column for model in models)
    of_a = read_evaluation_rows(
        models[0], source, data_dir, reading, next(filter(None, named), None)
    )
    of_a, of_b = _by_own_columns(models[1], of_a, source, reading)
    learnt = of_a.learnt | learnt_by(models[1], of_b.corpus, of_b.rows)
    if (picked := of_a.rows.picked & ~learnt).any() and not include_seen:
        note(f"Left out {picked.sum():,} row(s) that tfwpl chose, and did not draw at random.")
    fair, seen = np.flatnonzero(~(learnt | picked) | include_seen), int(learnt.sum())
    rows, columns = of_a.rows.take(fair), shared_labels(models[0].labels, models[1].labels)[1]
    if not has_both_classes(rows.targets[:, columns]).any():
        raise InputError(
            f"Of the {len(of_a.rows):,} rows of {of_a.corpus.name}, the models learnt from "
            f"{seen:,}. A comparison needs random positives and negatives that neither has seen."
        )
    labelled = of_a.corpus.test or of_a.corpus.train
    position = {place: n for n, place in enumerate(labelled.places)}
    labelled = labelled.take([position[place] for place in rows.places])
    scored = [
        Scored(
            aligned(of_a.corpus, labelled, model.labels).targets,
            model.predict(read.rows.take(fair))["score"],
        )
        for model, read in zip(models, (of_a, of_b), strict=True)
    ]
    return _Compared(scored, group_numbers(with_families(rows)), seen, rows)


def _on_arrays(models: list[Classifier], data: Any) -> _Compared:
    if models[0].labels != models[1].labels:
        raise InputError("One `y` cannot be for both models, since their labels differ.")
    a, b = (score_arrays(model, data) for model in models)
    if not np.array_equal(*(np.isnan(each.scored.scores) for each in (a, b))):
        raise InputError("The models mask or ignore different parts of `(x, y)`.")
    return _Compared([a.scored, b.scored], a.groups)


def _changed(
    labels: list[str], compared: _Compared, truth: np.ndarray, flags: list[Any], moved: np.ndarray
) -> list[dict[str, Any]]:
    """The decisions that differ, the largest change of probability first."""
    changed, rows = np.argwhere(flags[0] != flags[1]), compared.rows

    def quote(row: int) -> str:
        return (
            " ".join(filter(None, (rows.text_view[row], rows.features_text(row)))) if rows else ""
        )

    return [
        {
            "row": rows.places[row] if rows else int(compared.groups[row]) + 1,
            "label": labels[column],
            "truth": bool(truth[row, column]),
            "a": bool(flags[0][row, column]),
            "b": bool(flags[1][row, column]),
            "text": quote(row),
        }
        for row, column in changed[np.argsort(-moved[tuple(changed.T)], kind="stable")]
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
    unless `include_seen`, and "seen" counts them. Exported Keras models take `(x, y)`. Each model's
    own figures are at its base rate, and the paired ones at the rows' own share of positives.
    """
    models, source = [as_classifier(a), as_classifier(b)], with_labels(source, labels)
    shared, *columns = shared_labels(models[0].labels, models[1].labels)
    if not shared:
        both = " against ".join(listing(model.labels) for model in models)
        raise InputError(f"The models share no label: {both}.")
    with verbosity(verbose):
        if others := sorted(set(models[0].labels) ^ set(models[1].labels)):
            note(f"Left out, since only one of the models has them: {listing(others)}.")
        if all(takes_arrays(model, source) for model in models):
            compared = _on_arrays(models, source)
        else:
            compared = _on_rows(models, source, include_seen, data_dir, reading)
    figures, scores, flags, probabilities = [], [], [], []
    for model, scored, own in zip(models, compared.scored, columns, strict=True):
        decisions = model.typed_card.decisions
        thresholds = np.array(decisions.thresholds)[own]
        weights = service_weights(model.labels, *scored, decisions.base_rates)[:, own]
        targets = scored.targets[:, own]
        scores.append(scored.scores[:, own])
        flags.append(scores[-1] >= thresholds.astype(np.float32))
        probabilities.append(decisions.calibration(scored.scores)[:, own])
        summary = summarise(shared, targets, scores[-1], thresholds.tolist(), flags[-1], weights)
        figures.append({"model": str(model.path), **summary, "base_rates": decisions.base_rates})
    moved = np.abs(probabilities[0] - probabilities[1])
    return {
        **paired_comparison(shared, targets, scores[0], scores[1], compared.groups),
        "seen": compared.seen,
        "include_seen": include_seen,
        "a": figures[0],
        "b": figures[1],
        "changed": _changed(shared, compared, targets, flags, moved),
    }
