"""Telling corrected labels from broken ones, on texts that were labelled before."""

import numpy as np

from tfwpl.decisions.clusters import placements
from tfwpl.decisions.figures import has_both_classes

_FEWEST = 20  # Positives, before and now together, for a label to be judged by itself.
_UNRELATED, _MANY_CHANGED = 0.1, 0.85


def _agreement(before: np.ndarray, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label: the disagreements, and how many unrelated labels would have."""
    old, new = before.mean(axis=0), now.mean(axis=0)
    return (before != now).sum(axis=0), len(now) * (old * (1 - new) + new * (1 - old))


def unrelated_labels(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """The columns that agree with their earlier selves hardly more than chance, or less."""
    changed, by_chance = _agreement(before, now)
    judged = (before.sum(axis=0) + now.sum(axis=0) >= _FEWEST) & (changed >= _FEWEST / 2)
    return np.flatnonzero(judged & (changed >= (1 - _UNRELATED) * by_chance))


def many_changed(before: np.ndarray, now: np.ndarray) -> bool:
    """By Cohen's kappa over all labels, which a rare class's many negatives do not dilute."""
    changed, by_chance = (each.sum() for each in _agreement(before, now))
    return bool(changed >= _FEWEST / 2 and changed > (1 - _MANY_CHANGED) * by_chance)


def mean_auc(targets: np.ndarray, scores: np.ndarray) -> float:
    """Over the labels that have both classes; 0.5 if none has."""
    columns = [(targets[:, n], scores[:, n]) for n in np.flatnonzero(has_both_classes(targets))]
    aucs = [placements(score[truth], score[~truth]).mean() for truth, score in columns]
    return float(np.mean(aucs)) if aucs else 0.5
