"""Whether held-out scores rank better than chance would."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.grouped_rows import design_effect, placements

# For each of the two tests. It is strict, since validation rows have also chosen the epoch.
_LEVEL = 0.004
_DRAWS, _MOST_FOR_DRAWS = 2_000, 5_000


class Evidence(NamedTuple):
    is_better: bool
    auc: float  # The labels' mean.
    positives: int  # Rows with a label's rarer side, counted as so many independent ones.


def _auc_chance(targets: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The labels' mean ROC AUC, and how often chance would rank so well.

    A label counts as much as its AUC is sure, so that rare ones do not drown the rest.
    """
    terms, variance, aucs = np.zeros(len(targets)), 0.0, []
    for truth, score in zip(targets.T, scores.T, strict=True):
        sides, ranks = truth - truth.mean(), placements(score, score) - 0.5
        terms += sides * ranks
        variance += (sides @ sides) * ranks.var()
        aucs.append(0.5 + sides @ ranks / (sides @ sides))
    # Rows of a group, and a row's labels, vary together.
    together = np.bincount(groups, terms - terms.mean())
    spread = np.sqrt(np.maximum(variance, together @ together))
    return float(np.mean(aucs)), float(special.ndtr(-terms.sum() / spread)) if spread else 1.0


def _precision_chance(targets: np.ndarray, scores: np.ndarray) -> float:
    """How often shuffled labels would get so high an AP. It sees a few sure hits, as AUC cannot."""
    rng, found, shuffled = np.random.default_rng(0), 0.0, np.zeros(_DRAWS)
    for truth, score in zip(targets.T, scores.T, strict=True):
        last_places = np.searchsorted(np.sort(-score), -score, "right")  # Ties count against it.
        hits = np.arange(1, truth.sum() + 1)
        found += (hits / np.sort(last_places[truth])).sum()
        for draw in range(_DRAWS):
            places = rng.choice(last_places, len(hits), replace=False, shuffle=False)
            shuffled[draw] += (hits / np.sort(places)).sum()
    return float((1 + (shuffled >= found).sum()) / (1 + _DRAWS))


def against_chance(targets: np.ndarray, scores: np.ndarray, groups: np.ndarray | None) -> Evidence:
    groups = np.arange(len(targets)) if groups is None else groups
    usable = has_both_classes(targets)
    if not usable.any():
        return Evidence(False, 0.5, 0)
    targets, scores = targets[:, usable], scores[:, usable]
    for column in np.flatnonzero(np.isnan(scores).any(axis=0)):  # They tell nothing either way.
        unknown = np.isnan(own := scores[:, column])
        own[unknown] = np.random.default_rng(0).choice(own[~unknown], unknown.sum())
    rarer = (targets != (targets.mean(axis=0) > 0.5)).any(axis=1)
    auc, chance = _auc_chance(targets, scores, groups)
    if chance > _LEVEL:
        firsts = np.unique(2 * groups + rarer, return_index=True)[1]
        if targets[firsts].sum() + 50 * usable.sum() <= _MOST_FOR_DRAWS:
            chance = _precision_chance(targets[firsts], scores[firsts])
    effects = (design_effect(*each, groups) for each in zip(targets.T, scores.T, strict=True))
    return Evidence(chance <= _LEVEL, auc, round(rarer.sum() / max(effects)))
