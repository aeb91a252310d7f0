"""Leaving out held-out rows that are copies of learnt ones, or share a group with them."""

from dataclasses import replace

import numpy as np

from tfwpl.console import note
from tfwpl.data.partitions import family_numbers, group_numbers
from tfwpl.data.periods import are_later, times_of
from tfwpl.data.picks import random_rows
from tfwpl.data.splits import Splits
from tfwpl.decisions.figures import has_both_classes
from tfwpl.errors import InputError
from tfwpl.rows.fingerprints import group_keys
from tfwpl.training.fitted import Fitted


def _with_random_test(splits: Splits) -> Splits:
    if splits.corpus.test is None or not (picked := splits.test.picked).any():
        return splits
    if picked.all():
        raise InputError("tfwpl chose every test row, so they are no random sample. Give others.")
    message = f"Left out {picked.sum():,} test rows that tfwpl chose, and did not draw at random."
    return replace(splits, test=random_rows(splits.test), notes=[*splits.notes, message])


def with_fair_test(splits: Splits) -> Splits:
    """Drop the test rows that are learnt, are near copies of such, or are in a learnt group.

    Rows that are later than all the learnt ones stay, since service meets such rows too.
    """
    if splits.learns_test:
        return splits
    splits = _with_random_test(splits)
    test, seen = splits.test, splits.seen
    leaks = np.isin(test.keys, seen.keys)
    if splits.sketches:
        leaks |= splits.sketches.has_copy_of(test)
    if test.groups is not None and seen.groups is not None:
        leaks |= np.isin(group_keys(test.groups), np.setdiff1d(group_keys(seen.groups), 0))
    elif len(test) and seen.groups is not None and not splits.by_time:
        message = (
            "Warning: the test texts have no groups. If some are in the groups of training texts, "
            "the figures are too good."
        )
        splits = replace(splits, notes=[*splits.notes, message])
    if splits.by_time:
        leaks &= ~(is_later := are_later(test, times_of(seen).max()))
        if test.times is not None and is_later.sum() < len(test) / 2:
            message = (
                "Warning: most test rows are not later than the training rows, so they flatter."
            )
            splits = replace(splits, notes=[*splits.notes, message])
    if not leaks.any():
        return splits
    message = (
        f"{leaks.sum():,} of the {len(test):,} test {splits.unit} are training {splits.unit}, near "
        "copies of them or in their groups"
    )
    if not leaks.all():
        message += ", so no figure counts them."
    elif splits.corpus.test is None:
        message += ", so the figures are those of the validation texts."
    else:
        raise InputError(f"{message}. Give --test others, or leave it out.")
    return replace(splits, test=test.take(np.flatnonzero(~leaks)), notes=[*splits.notes, message])


def _without_copy_across(splits: Splits) -> np.ndarray:
    """For each validation or out-of-fold row, whether all its copies are on its own side."""
    rows = splits.seen
    sides = (np.arange(len(rows)) >= len(splits.train)).astype(int)
    for number, fold in enumerate(splits.folds):
        sides[fold] = number + 1
    families = family_numbers(rows)
    sides_of_family = np.bincount(np.unique(np.stack([families, sides]), axis=1)[0])
    return (sides_of_family[families] == 1)[splits.folded if splits.folds else sides > 0]


def with_fair_validation(fitted: Fitted) -> Fitted:
    """Drop the validation rows that have a learnt copy, and give each held-out row its group."""
    assert fitted.trained
    trained, validation, notes = fitted.trained, fitted.validation, list(fitted.notes)
    rows = trained.validation_rows
    by_groups = rows.groups is not None and not trained.splits.by_time
    if by_groups and not (fair := _without_copy_across(trained.splits)).all():
        message = f"{(~fair).sum():,} held-out texts have a copy in a group that was learnt"
        if has_both_classes(rows.targets[fair]).all():
            rows, validation = rows.take(np.flatnonzero(fair)), validation.take(fair)
            notes.append(f"{message}, so no figure or threshold counts them.")
        else:
            notes.append(f"Warning: {message}. Too few others are left, so the figures flatter.")
        note(notes[-1])
    validation = replace(validation, groups=group_numbers(rows), is_sample=not rows.picked.any())
    if len(trained.splits.test):
        test = replace(trained.test, groups=group_numbers(trained.test_rows))
        trained = trained._replace(test=test, validation_rows=rows)
    else:
        trained = trained._replace(test=validation, test_rows=rows, validation_rows=rows)
    return replace(fitted, validation=validation, notes=notes, trained=trained)
