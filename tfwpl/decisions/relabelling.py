"""Telling corrected labels from broken ones, on texts that were labelled before."""

import numpy as np

from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.grouped_rows import placements

_FEWEST = 20  # Positives, before and now together, for a label to be judged by itself.
# Cohen's kappa: of one label, of all labels together, and of one label.
_UNRELATED, _MANY_CHANGED, _MUCH_CHANGED = 0.1, 0.85, 0.7
_MOST_OF_THE_WAY, _STANDARD_ERRORS = 0.6, 2.5


def _agreement(before: np.ndarray, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label: the disagreements, and how many unrelated labels would have."""
    old, new = before.mean(axis=0), now.mean(axis=0)
    return (before != now).sum(axis=0), len(now) * (old * (1 - new) + new * (1 - old))


def _labels_under(kappa: float, before: np.ndarray, now: np.ndarray) -> np.ndarray:
    changed, by_chance = _agreement(before, now)
    has_enough = (before.sum(axis=0) + now.sum(axis=0) >= _FEWEST) & (changed >= _FEWEST / 2)
    return np.flatnonzero(has_enough & (changed >= (1 - kappa) * by_chance))


def unrelated_labels(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """The columns whose new labels agree with the old ones hardly more than by chance."""
    return _labels_under(_UNRELATED, before, now)


def much_changed_labels(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    return _labels_under(_MUCH_CHANGED, before, now)


def changed_against_scores(
    before: np.ndarray, now: np.ndarray, scores: np.ndarray, auc: float
) -> bool:
    """Whether one label's lost rows still score as positives, or its gained rows as negatives.

    `scores` are held-out ones, and `auc` is how high positives ranked among negatives before.
    """
    ranks = placements(scores, scores[~before & ~now])
    if (before & now).any():  # These are the surest positives.
        auc = max(auc, ranks[before & now].mean())
    for rows, corrected, damaged in ((before & ~now, 0.5, auc), (now & ~before, auc, 0.5)):
        if count := rows.sum():
            # From where corrected rows would rank, towards where damaged ones would.
            gone = (ranks[rows].mean() - corrected) * np.sign(damaged - corrected)
            noise = _STANDARD_ERRORS / np.sqrt(12 * count)
            if gone > max(_MOST_OF_THE_WAY * abs(auc - 0.5), noise):
                return True
    return False


def many_changed(before: np.ndarray, now: np.ndarray) -> bool:
    """By Cohen's kappa over all labels, which a rare class's many negatives do not dilute."""
    changed, by_chance = (each.sum() for each in _agreement(before, now))
    return bool(changed >= _FEWEST / 2 and changed > (1 - _MANY_CHANGED) * by_chance)


def mean_auc(targets: np.ndarray, scores: np.ndarray) -> float:
    """The mean ROC AUC of the labels that have both classes, or 0.5 if none has."""
    columns = [(targets[:, n], scores[:, n]) for n in np.flatnonzero(has_both_classes(targets))]
    aucs = [placements(score[truth], score[~truth]).mean() for truth, score in columns]
    return float(np.mean(aucs)) if aucs else 0.5
