"""Building the card and the record of a model that is still in memory."""

import numpy as np

from tfwpl.decisions.deciding import Decisions
from tfwpl.rows import SourceColumns
from tfwpl.rows.fingerprints import Roles, group_keys
from tfwpl.store.card import Card
from tfwpl.store.job import ColumnOptions, Job, Recipe
from tfwpl.store.record import Folded, Groups, Record, RowKeys, Scored, SourceLabels
from tfwpl.training.fitted import Fitted


def _job(fitted: Fitted, decisions: Decisions) -> Job:
    rows = fitted.trained.splits.train if fitted.trained else None
    return Job(
        decisions.labels,
        ColumnOptions.as_read(SourceColumns.from_json(fitted.data.get("columns"))),
        has_groups=rows is not None and rows.groups is not None and bool(any(rows.groups)),
        has_weights=rows is not None and rows.weights is not None,
        operating_point=decisions.operating_point,
        base_rates=dict(decisions.base_rates),
    )


def card_of(fitted: Fitted, decisions: Decisions, recipe: Recipe) -> Card:
    """The card without its metrics, which `Release.of` adds."""
    kind = "text" if fitted.trained or fitted.graph().takes_text else "keras"
    training, cross_validated = {}, []
    if trained := fitted.trained:
        training = {
            "history": trained.progress.history,
            "best_epoch": trained.progress.best_epoch,
            "blend": trained.blend.weights,
            "branches": {name: each.record() for name, each in trained.blend.branches.items()},
        }
        if trained.splits.folds:
            cross_validated = ["validation"] if len(trained.splits.test) else ["validation", "test"]
    facts = fitted.settings, fitted.data, list(fitted.notes), training, cross_validated
    return Card(kind, _job(fitted, decisions), recipe, decisions, *facts)


def record_of(fitted: Fitted) -> Record:
    from tfwpl.text.word_profile import known_words, profile_of

    validation = Scored(fitted.validation.targets, fitted.validation.scores)
    if not (trained := fitted.trained):
        return Record(validation)
    splits, seen, keys = trained.splits, trained.splits.seen, trained.validation_rows.keys
    has_test, known = bool(len(splits.test)), None
    if has_test or not splits.folds:
        known = known_words((seen if has_test else splits.train).text_view)
    return Record(
        validation,
        test=Scored(trained.test.targets, trained.test.scores) if has_test else None,
        folded=Folded(np.sort(keys), validation.scores[np.argsort(keys)]),
        roles=Roles(np.unique(seen.keys), np.unique(splits.test.keys)),
        words=profile_of(trained.test_rows.text_view, known),
        validation_rows=RowKeys.of(trained.validation_rows),
        test_rows=RowKeys.of(splits.test) if has_test else None,
        sketches=splits.sketches,
        groups=None if seen.groups is None else Groups(np.setdiff1d(group_keys(seen.groups), 0)),
        labelled=SourceLabels.of(splits.labelled),
    )
