"""Signs that a training file is broken, found by comparing it with the live version's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.deciding import HeldOut
from tfwpl.decisions.intervals import all_intervals
from tfwpl.decisions.paired_comparison import shared_labels
from tfwpl.decisions.relabelling import (
    changed_against_scores,
    many_changed,
    mean_auc,
    much_changed_labels,
    unrelated_labels,
)
from tfwpl.errors import InputError, listing
from tfwpl.release.learnt_rows import LearntRows
from tfwpl.rows import Rows
from tfwpl.rows.features import gaps
from tfwpl.rows.fingerprints import places_among
from tfwpl.serving.classifier import load
from tfwpl.store.card import Card, Cause
from tfwpl.store.record import SourceLabels
from tfwpl.training.fitted import TrainingDetails

_MOST_CELLS, _MOST_SCORED, _FEWEST_POSITIVES = 20_000_000, 5_000, 10
_MUCH_LOWER = 0.1  # In ROC AUC.
_FEWEST_NEW_ROWS, _MANY_MORE_GAPS, _LEAST_EFFECT = 30, 0.5, 0.02
_ADVICE = "as after a bad join or an inversion. Check the file's labels"


def fewer_rows(live: Card, trained: TrainingDetails) -> Iterator[Cause]:
    before, now = live.data["rows"], len(trained.splits.corpus.train)
    if live.settings and 2 * now < before:
        yield Cause(
            "fewer_rows",
            f"Its file has {now:,} rows, under half of the live version's {before:,}. Check that "
            "the export is whole.",
        )


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: len(rows) // most + 1]


def _auc(card: Card, label: str) -> float:
    return list(card.metrics.values())[-1]["labels"][label]["auc"] or 0.5


def _held_out_rows(trained: TrainingDetails, validation: HeldOut) -> tuple[np.ndarray, ...]:
    """The keys, targets and scores of the new model's validation and test rows."""
    parts = [(trained.validation_rows.keys, validation.targets, validation.scores)]
    if len(trained.splits.test):
        parts.append((trained.test_rows.keys, trained.test.targets, trained.test.scores))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _by_stored_labels(
    live: Card, stored: SourceLabels, trained: TrainingDetails, validation: HeldOut
) -> str | None:
    labels, now = trained.splits.labels, SourceLabels.of(trained.splits.labelled)
    shared, columns, old_columns = shared_labels(labels, live.job.labels)
    old_flags = stored.flags(len(live.job.labels))[:, old_columns]
    places = places_among(now.keys, stored.keys)
    known = _evenly(np.flatnonzero(places >= 0), _MOST_CELLS // len(shared))
    if not len(known):
        return None
    old = old_flags[places[known]].toarray()
    new = now.flags(len(labels))[known][:, columns].toarray()
    count = f"{(old != new).any(axis=1).sum():,} of {len(known):,} known texts changed their label"
    if len(unrelated := unrelated_labels(old, new)):
        names = listing([shared[column] for column in unrelated], 5)
        return f"{count}, and {names} no longer marks the texts that it did, {_ADVICE}."

    # Corrections make the labels easier to predict, and damage makes them harder.
    keys, targets, scores = _held_out_rows(trained, validation)
    is_known = (places := places_among(keys, stored.keys)) >= 0
    before = old_flags[places[is_known]].toarray()
    targets, scores = targets[is_known][:, columns], scores[is_known][:, columns]
    if many_changed(old, new) and mean_auc(before, scores) > mean_auc(targets, scores):
        return f"{count}, and the earlier labels fit even the new model better, {_ADVICE}."
    for n in much_changed_labels(old, new):
        if changed_against_scores(before[:, n], targets[:, n], scores[:, n], _auc(live, shared[n])):
            return (
                f"{count}, and for {shared[n]!r} even the new model disagrees with that, {_ADVICE}."
            )
    return None


def _by_scores(live: Path, learnt: LearntRows, shared: list[str], rows: Rows) -> str | None:
    """Detect changed labels by a fall in the live version's AUC, if it stored no labels."""
    known = np.flatnonzero(np.isin(rows.keys, np.concatenate(learnt.roles)))
    try:
        rows, model = rows.take(_evenly(known, _MOST_SCORED)), load(live)
    except InputError:  # Comparing the models reports that.
        return None
    scores = model.predict(rows)["score"]
    for column, label in enumerate(shared):
        truth, before = rows.targets[:, [column]], _auc(learnt.card, label)
        now = mean_auc(truth, scores[:, [model.labels.index(label)]])
        if min(truth.sum(), (~truth).sum()) >= _FEWEST_POSITIVES and now - 0.5 < (before - 0.5) / 2:
            return (
                f"On texts that it knows, the live version's ROC AUC for {label!r} fell from "
                f"{before:.2f} to {now:.2f}. So many have changed their label, {_ADVICE}."
            )
    return None


def _learnt_noise(learnt: LearntRows) -> bool:
    """Whether the live version is no better than chance. If so, its labels prove nothing."""
    if not (record := learnt.record) or learnt.card.unproven:
        return False
    parts = filter(None, (record.validation, record.test))
    targets, scores = map(np.vstack, zip(*parts, strict=True))
    return not against_chance(targets, scores, None).is_better


def _unfamiliar(learnt: LearntRows, shared: list[str], trained: TrainingDetails) -> str | None:
    """Detect a blank or misaligned text column. It hurts both models, so no comparison shows it."""
    new_texts = ~np.isin(trained.splits.labelled.keys, np.concatenate(learnt.roles))
    if new_texts.mean() <= 0.5 or not learnt.record:
        return None

    def auc(labels: list[str], targets: np.ndarray, scores: np.ndarray) -> tuple[float, Any]:
        both = [each[:, list(map(labels.index, shared))] for each in (targets, scores)]
        return mean_auc(*both), all_intervals(shared, both[0], both[1], both[0])["macro"]["auc"]

    before, old_interval = auc(learnt.card.job.labels, *learnt.record.reported)
    now, interval = auc(trained.splits.labels, trained.test.targets, trained.test.scores)
    if not (
        old_interval and interval and interval[1] < old_interval[0] and now < before - _MUCH_LOWER
    ):
        return None
    return (
        f"{new_texts.mean():.0%} of its {trained.splits.unit} are new, and its ROC AUC is "
        f"{now:.2f} where the live version had {before:.2f} on its own file. Check that no column "
        "is blank, or out of step with the others."
    )


def _gone_blank(learnt: LearntRows, rows: Rows) -> str | None:
    """Detect a feature that mattered and is no longer filled in. It hurts both models alike."""
    is_new = ~np.isin(rows.keys, np.concatenate(learnt.roles))
    if is_new.sum() < _FEWEST_NEW_ROWS or not (learnt.record and learnt.record.columns):
        return None
    features, effects = learnt.card.job.features, learnt.card.training["column_effects"]
    before = learnt.record.columns.counts[:, 0] / learnt.record.columns.rows
    for feature, old in zip(features, before, strict=True):
        if effects.get(feature.name, 0) < _LEAST_EFFECT:
            continue
        if (new := gaps(rows.feature_arrays[feature.name])[is_new].mean()) >= old + _MANY_MORE_GAPS:
            return (
                f"The column {feature.name!r} is blank in {new:.0%} of the {is_new.sum():,} new "
                f"rows, and was in {old:.0%} of the live version's. Check the export."
            )
    return None


def signs_of_damage(live: Path, trained: TrainingDetails, validation: HeldOut) -> Iterator[Cause]:
    splits = trained.splits
    if not (learnt := LearntRows.of(live, splits.corpus)):
        return
    if learnt.card.job.features and learnt.card.reads_other_columns(splits.corpus.columns):
        return  # Rows are known by their features.
    if blank := _gone_blank(learnt, splits.corpus.train):
        yield Cause("blank_column", blank)
    shared, columns, _ = shared_labels(splits.labels, learnt.card.job.labels)
    if not shared:
        return
    if learnt.record and (stored := learnt.record.labelled):
        message = _by_stored_labels(learnt.card, stored, trained, validation)
    else:
        rows = splits.labelled.with_labels(columns)
        message = _by_scores(live, learnt, shared, rows)
    if message and not _learnt_noise(learnt):
        yield Cause("relabelled", message)
    if message := _unfamiliar(learnt, shared, trained):
        yield Cause("unfamiliar", message)
