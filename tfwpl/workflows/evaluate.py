"""Measuring an exported model on labelled rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.arguments import with_labels
from tfwpl.data.partitions import group_numbers, with_families
from tfwpl.data.picks import random_rows
from tfwpl.decisions.figures import summarise
from tfwpl.decisions.intervals import all_intervals
from tfwpl.decisions.service_weights import service_weights
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.release.base_rates import BaseRate, checked_base_rate, rates_of_stored
from tfwpl.release.evaluation_arrays import score_arrays, takes_arrays
from tfwpl.release.evaluation_rows import EvaluationRows, read_evaluation_rows
from tfwpl.release.publishing import reported_flags
from tfwpl.reports.segments import segments_of
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import places_among, places_of_copies
from tfwpl.serving.classifier import Classifier, as_classifier, load
from tfwpl.store.record import read_record


class _Measured(NamedTuple):
    targets: np.ndarray
    scores: np.ndarray
    flags: np.ndarray
    groups: np.ndarray
    segments: np.ndarray | None = None

    @classmethod
    def of(cls, model: Classifier, rows: Rows, scores: np.ndarray) -> "_Measured":
        groups = group_numbers(with_families(rows))
        return cls(rows.targets, scores, _flags(model, scores), groups, rows.segments)


def _flags(model: Classifier, scores: np.ndarray) -> np.ndarray:
    return scores >= np.array(model.typed_card.decisions.thresholds, np.float32)


def _figures(
    model: Classifier, measured: _Measured, rates: Mapping[str, float], by: str | None
) -> dict[str, Any]:
    """The segments share the whole's weights, so one that is richer in positives stays so."""
    labels, thresholds = model.labels, model.typed_card.decisions.thresholds
    all_weights = service_weights(labels, measured.targets, measured.scores, rates)

    def of_rows(rows: Any) -> dict[str, Any]:
        targets, scores, flags, weights = (each[rows] for each in (*measured[:3], all_weights))
        groups = np.unique(measured.groups[rows], return_inverse=True)[1]
        figures = summarise(labels, targets, scores, thresholds, flags, weights)
        found = all_intervals(labels, targets, scores, flags, groups, weights)
        return {"rows": len(targets), **figures, "intervals": found}

    result = {**of_rows(slice(None)), "base_rates": dict(rates)}
    if by is not None and measured.segments is not None:
        parts = segments_of(measured.segments, by)
        result |= {"by": by, "segments": {name: of_rows(rows) for name, rows in parts.items()}}
    return result


def _held_out(model: Classifier, given: EvaluationRows) -> _Measured | None:
    """The stored held-out scores, for the model's own training file. None if it stored none."""
    card = model.typed_card
    record = read_record(model.path, card)
    is_own = given.corpus.train.fingerprint() == card.data.get("source_fingerprint")
    if not is_own or (record and card.thresholds_from and not record.folded):
        raise InputError(
            f"The model learnt from every row of {given.corpus.name}, or from its near copy or "
            "its group. Give other rows, or --include-seen for figures that flatter it."
        )
    load(model.path)  # A card that disagrees with its graph is refused.
    note("The model learnt every text, so these are its held-out figures.")
    if not record:
        return None
    rows, keys = given.rows, record.reported_rows
    if record.folded and (card.thresholds_from or (rows.segments is not None and not keys)):
        if not (rows := random_rows(rows)):
            raise InputError(f"tfwpl chose every row of {given.corpus.name}. Give a random sample.")
        places = places_among(rows.keys, record.folded.keys)  # No other scores are of these rows.
        scores = record.folded.scores[places[places >= 0]]
        return _Measured.of(model, rows.take(np.flatnonzero(places >= 0)), scores)
    groups = keys.groups if keys else np.arange(len(record.reported.scores))
    measured = _Measured(*record.reported, reported_flags(card, record), groups)
    if keys and rows.segments is not None:
        places = places_of_copies(keys.keys, rows.keys)
        measured = measured._replace(segments=rows.segments[places])
    return measured


def _on_rows(model: Classifier, given: EvaluationRows, include_seen: bool) -> _Measured | None:
    given = given if include_seen else given.without_picks()
    rows = given.rows if include_seen else given.unseen
    if model.typed_card.parts_with_picks and not include_seen:  # It may have held some picks out.
        rows = random_rows(rows)
        if not rows:
            raise InputError(
                f"{given.corpus.name} has no random rows that the model has not learnt."
            )
    if not rows:
        return _held_out(model, given)
    seen, total = int(given.learnt.sum()), len(given.rows)
    learnt = f"{seen:,} of these {total:,} texts, or their near copies or groups"
    if seen and include_seen:
        note(f"Warning: the model was trained on {learnt}, so the figures flatter it.")
    elif seen:
        note(f"The model was trained on {learnt}, so those are left out.")
    if rows.picked.any():
        note("Warning: tfwpl chose some of these rows, so the figures do not hold in service.")
    return _Measured.of(model, rows, model.predict(rows)["score"])


def evaluate(
    model: StrPath | Classifier,
    source: Any,
    labels: Any = None,
    *,
    include_seen: bool = False,
    by: str | None = None,
    base_rate: BaseRate = None,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Figures at the model's own thresholds and base rate, as `tfwpl evaluate --json` prints them.

    A named corpus is measured on its test texts, a file on its rows, and an exported Keras model on
    `(x, y)`. Rows that the model learnt from, their near copies and the rows of learnt groups are
    left out, unless `include_seen`, and "seen" counts them. So are rows that tfwpl chose.
    "intervals" has the figures' 95% intervals, and "segments" the same for each value of the column
    `by`. `base_rate` gives the figures at another rate or, with "none", at the rows' own.
    """
    model, source = as_classifier(model), with_labels(source, labels)
    by = None if by is None else str(by)
    rates = rates_of_stored(checked_base_rate(base_rate), model.typed_card)
    result = {"model": str(model.path), "seen": 0}
    if takes_arrays(model, source):
        if by is not None:
            raise InputError("`by` names a column, and arrays have none. Evaluate each part alone.")
        (targets, scores), groups = score_arrays(model, source)
        return result | _figures(
            model, _Measured(targets, scores, _flags(model, scores), groups), rates, by
        )
    with verbosity(verbose):
        given = read_evaluation_rows(model, source, data_dir, {**reading, "segment_column": by})
        if by is not None:
            if given.rows.segments is None:
                raise InputError(f"--by names a column, and {given.corpus.name} has none.")
            segments_of(given.rows.segments, by)  # Too many are refused before any scoring.
        measured, result["seen"] = _on_rows(model, given, include_seen), int(given.learnt.sum())
    if not measured:
        if by is not None:
            raise InputError(
                "The model stored no scores to divide. Give rows that it has not learnt."
            )
        return {**result, **model.typed_card.metrics["test"], "intervals": None, "base_rates": {}}
    return result | _figures(model, measured, rates, by)
