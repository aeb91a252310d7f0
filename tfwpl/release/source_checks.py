"""Signs that a training file is broken, beside the one that the live version learnt from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfwpl.data.corpus import Examples
from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.relabelling import many_changed, mean_auc, unrelated_labels
from tfwpl.errors import listing
from tfwpl.release.seen import Learnt
from tfwpl.serving.classifier import load_text_model
from tfwpl.store.card import Card, Cause
from tfwpl.store.record import Labelled
from tfwpl.text.profile import places_among
from tfwpl.training.fitted import Trained

_MOST_CELLS, _MOST_SCORED, _FEWEST_POSITIVES = 20_000_000, 5_000, 10
_LIKE = "as after a bad join or an inversion. Check the file's labels"


def shrinkage(live: Card, trained: Trained) -> Iterator[Cause]:
    before, now = live.data["rows"], len(trained.splits.corpus.train)
    if live.settings and 2 * now < before:
        yield Cause(
            "fewer_rows",
            f"Its file has {now:,} rows, under half of the live version's {before:,}. Check that "
            "the export is whole.",
        )


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: len(rows) // most + 1]


def _by_stored_labels(
    stored: Labelled, old_labels: list[str], shared: list[str], trained: Trained
) -> str | None:
    labels, now = trained.splits.labels, Labelled.of(trained.splits.labelled)
    old_columns, new_columns = (list(map(each.index, shared)) for each in (old_labels, labels))
    old_flags = stored.flags(len(old_labels))[:, old_columns]
    places = places_among(now.keys, stored.keys)
    known = _evenly(np.flatnonzero(places >= 0), _MOST_CELLS // len(shared))
    if not len(known):
        return None
    old = old_flags[places[known]].toarray()
    new = now.flags(len(labels))[known][:, new_columns].toarray()
    count = f"{(old != new).any(axis=1).sum():,} of {len(known):,} known texts changed their label"
    if len(unrelated := unrelated_labels(old, new)):
        names = listing([shared[column] for column in unrelated], 5)
        return f"{count}, and {names} no longer marks the texts that it did, {_LIKE}."
    if not many_changed(old, new):
        return None
    # Corrections make the labels easier to predict, and damage makes them harder.
    places = places_among(trained.test_rows.keys, stored.keys)
    judged = trained.test.take(places >= 0)
    scores, old = judged.scores[:, new_columns], old_flags[places[places >= 0]].toarray()
    if mean_auc(old, scores) <= mean_auc(judged.targets[:, new_columns], scores):
        return None
    return f"{count}, and the earlier labels fit even the new model better, {_LIKE}."


def _by_scores(live: Path, learnt: Learnt, shared: list[str], rows: Examples) -> str | None:
    """For a version that stored no labels. It should rank what it met as well as it ever did."""
    known = np.flatnonzero(np.isin(rows.keys, np.concatenate(learnt.roles)))
    rows, model = rows.take(_evenly(known, _MOST_SCORED)), load_text_model(live)
    scores, figures = model.predict(rows.texts)["score"], list(learnt.card.metrics.values())[-1]
    for column, label in enumerate(shared):
        truth, before = rows.targets[:, [column]], figures["labels"][label]["auc"] or 0.5
        now = mean_auc(truth, scores[:, [model.labels.index(label)]])
        if min(truth.sum(), (~truth).sum()) >= _FEWEST_POSITIVES and now - 0.5 < (before - 0.5) / 2:
            return (
                f"On texts that it knows, the live version's ROC AUC for {label!r} fell from "
                f"{before:.2f} to {now:.2f}. So many have changed their label, {_LIKE}."
            )
    return None


def _learnt_noise(learnt: Learnt) -> bool:
    """Then its labels are no standard, and the right ones would look unrelated to them."""
    if not (record := learnt.record) or learnt.card.unproven:
        return False
    parts = filter(None, (record.validation, record.test))
    targets, scores = map(np.vstack, zip(*parts, strict=True))
    return not against_chance(targets, scores, None).is_better


def relabelling(live: Path, trained: Trained) -> Iterator[Cause]:
    splits = trained.splits
    if not (learnt := Learnt.of(live, splits.corpus)):
        return
    old_labels = learnt.card.job.labels
    if not (shared := [label for label in splits.labels if label in old_labels]):
        return
    if learnt.record and learnt.record.labelled:
        message = _by_stored_labels(learnt.record.labelled, old_labels, shared, trained)
    else:
        rows = splits.labelled.columns(list(map(splits.labels.index, shared)))
        message = _by_scores(live, learnt, shared, rows)
    if message and not _learnt_noise(learnt):
        yield Cause("relabelled", message)
