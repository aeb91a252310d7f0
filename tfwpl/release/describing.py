"""Building the card and the record of a model that is still in memory."""

import numpy as np

from tfwpl.data.periods import times_of
from tfwpl.decisions.deciding import Decisions
from tfwpl.reports.column_drift import column_profile
from tfwpl.rows import SourceColumns
from tfwpl.rows.fingerprints import Roles, group_keys
from tfwpl.store.card import Card
from tfwpl.store.job import Job, Recipe
from tfwpl.store.record import (
    Folded,
    Groups,
    Record,
    RowKeys,
    Scored,
    SourceLabels,
    Times,
    WordProfile,
)
from tfwpl.training.column_effects import column_effects
from tfwpl.training.fitted import Fitted, TrainingDetails


def _job(fitted: Fitted, decisions: Decisions) -> Job:
    rows = fitted.trained.splits.train if fitted.trained else None
    return Job(
        decisions.labels,
        has_groups=rows is not None and rows.groups is not None and bool(any(rows.groups)),
        has_weights=rows is not None and rows.weights is not None,
        operating_point=decisions.operating_point,
        base_rates=dict(decisions.base_rates),
        stated_rates=list(decisions.base_rates),
    ).reading(SourceColumns.from_json(fitted.data.get("columns")))


def card_of(fitted: Fitted, decisions: Decisions, recipe: Recipe) -> Card:
    """The card without its metrics, which `Release.of` adds."""
    is_text = fitted.trained or (fitted.graph().takes_text and not fitted.data["per_token"])
    kind = "text" if is_text else "keras"
    training, cross_validated = {}, []
    if trained := fitted.trained:
        training = {
            "history": trained.progress.history,
            "best_epoch": trained.progress.best_epoch,
            "blend": trained.blend.weights,
            "branches": {name: each.record() for name, each in trained.blend.branches.items()},
        }
        if cascade := trained.blend.cascade:
            figures = {"share": round(cascade.share, 4), "loss": round(cascade.loss, 4)}
            training["cascade"] = {"branch": trained.blend.costly, **figures}
        if trained.test_rows.feature_arrays:
            training["column_effects"] = column_effects(trained, decisions.thresholds)
        if trained.splits.folds:
            cross_validated = ["validation"] if len(trained.splits.test) else ["validation", "test"]
    facts = fitted.settings, fitted.data, list(fitted.notes), training, cross_validated
    return Card(kind, _job(fitted, decisions), recipe, decisions, *facts)


def _words(trained: TrainingDetails) -> WordProfile:
    from tfwpl.text.word_profile import known_words, profile_of

    splits, known = trained.splits, None
    if len(splits.test) and not splits.learns_test:
        known = known_words(splits.seen.text_view)
    elif not (splits.folds or splits.by_time):
        known = known_words(splits.train.text_view)
    elif splits.by_time:  # The held-out rows are learnt too, so they meet the earlier rows' words.
        is_earlier = times_of(seen := splits.seen) < times_of(trained.test_rows).min()
        earlier = known_words(seen.take(np.flatnonzero(is_earlier)).text_view)
        profile = profile_of(trained.test_rows.text_view, earlier)
        return profile._replace(known=known_words(seen.text_view))
    return profile_of(trained.test_rows.text_view, known)


def record_of(fitted: Fitted) -> Record:
    validation = Scored(fitted.validation.targets, fitted.validation.scores)
    if not (trained := fitted.trained):
        return Record(validation, validation_rows=RowKeys.of_groups(fitted.validation.groups))
    splits, seen, has_test = trained.splits, trained.splits.seen, bool(len(trained.splits.test))
    keys, scores, held_out = trained.validation_rows.keys, validation.scores, splits.test.keys
    if has_test and splits.learns_test:
        keys, scores = np.append(keys, held_out), np.vstack([scores, trained.test.scores])
        held_out = held_out[:0]
    times = trained.test_rows.times
    return Record(
        validation,
        test=Scored(trained.test.targets, trained.test.scores) if has_test else None,
        folded=Folded(np.sort(keys), scores[np.argsort(keys)]),
        roles=Roles(np.unique(seen.keys), np.unique(held_out)),
        words=_words(trained) if seen.has_text else None,
        validation_rows=RowKeys.of(trained.validation_rows),
        test_rows=RowKeys.of(splits.test) if has_test else None,
        sketches=splits.sketches,
        groups=None if seen.groups is None else Groups(np.setdiff1d(group_keys(seen.groups), 0)),
        labelled=SourceLabels.of(splits.labelled),
        columns=column_profile(trained.test_rows, splits.corpus.columns.features),
        times=None if times is None else Times(times),
    )
