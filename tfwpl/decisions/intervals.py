"""95% intervals that keep their coverage with few positives.

A plain bootstrap knows only the rows that it has: five well-ranked positives give an AP of 1 to 1.
Clopper and Pearson's interval for a share allows for one more row, wrong for its lower end and
right for its upper end. The intervals here do the same for a ranking.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfwpl.decisions.bootstrap import bands, mean_of_labels, resampled_figures, rounds
from tfwpl.decisions.figures import MACRO_FIGURES, band_figures, label_figures
from tfwpl.decisions.grouped_rows import design_effect
from tfwpl.decisions.proportions import share_interval, with_odds_times
from tfwpl.decisions.service_weights import effective_counts

Interval = tuple[float, float] | None
_RANKING = ("auc", "average_precision")
_ADDED_NEGATIVE, _F1_DRAWS = 0.5, 4_000


def _ranking_intervals(
    truth: np.ndarray, scores: np.ndarray, worth: np.ndarray, unit: float
) -> dict[str, Interval]:
    """Intervals for AUC and AP by Rubin's Bayesian bootstrap, with added rows at both ends."""
    band, rng = bands(truth, scores), np.random.default_rng(0)
    counts = [np.pad(np.bincount(band, worth * side), 1) for side in (truth, ~truth)]
    lows: list[dict[str, np.ndarray]] = []
    highs: list[dict[str, np.ndarray]] = []
    for size in rounds(2 * len(counts[0])):
        drawn = [rng.standard_gamma(side, (size, len(side))) for side in counts]
        added = rng.standard_gamma([[1.0], [_ADDED_NEGATIVE]], (2, size))
        for figures, (positive_at, negative_at) in ((lows, (-1, 0)), (highs, (0, -1))):
            positives, negatives = (side.copy() for side in drawn)
            positives[:, positive_at], negatives[:, negative_at] = added
            figures.append(band_figures(positives, unit * negatives))

    def end(figures: list[dict[str, np.ndarray]], name: str, percent: float) -> float:
        return float(np.percentile(np.concatenate([each[name] for each in figures]), percent))

    return {name: (end(lows, name, 2.5), min(end(highs, name, 97.5), 1.0)) for name in _RANKING}


def _hits_among_either(hits: float, misses: float, alarms: float, unit: float) -> np.ndarray:
    """The interval of the hits' share of the rows that are positive or flagged."""
    if unit == 1:
        return np.array(share_interval(hits, hits + misses + alarms, 0.95))
    shapes = np.array([[hits], [misses], [alarms], [1.0]])
    found, missed, false, added = np.random.default_rng(0).standard_gamma(shapes, (4, _F1_DRAWS))
    wrong = missed + unit * false
    low, high = found / (found + wrong + max(unit, 1) * added), 1 - wrong / (found + wrong + added)
    return np.array([np.percentile(low, 2.5), np.percentile(high, 97.5)])


def _share_intervals(
    truth: np.ndarray, flagged: np.ndarray, worth: np.ndarray, unit: float
) -> dict[str, Interval]:
    hits, alarms, misses, rest = (
        worth[flags & side].sum() for flags in (flagged, ~flagged) for side in (truth, ~truth)
    )
    either, heaviest = _hits_among_either(hits, misses, alarms, unit), max(unit, 1)
    flags, others = (hits + unit * alarms) / heaviest, (misses + unit * rest) / heaviest
    found = {
        "f1": 2 * either / (1 + either),
        "precision": with_odds_times(np.array(share_interval(hits, hits + alarms, 0.95)), 1 / unit),
        "recall": share_interval(hits, hits + misses, 0.95),
        "flag_share": share_interval(flags, flags + others, 0.95),
    }
    return {name: (float(low), float(high)) for name, (low, high) in found.items()}


def intervals(
    truth: np.ndarray,
    scores: np.ndarray,
    flagged: np.ndarray,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> dict[str, Interval]:
    """An interval for each of one label's figures, or None where the figure is undefined.

    A negative that stands for many in service still counts once, so such intervals are wide.
    """
    figures, known = label_figures(truth, scores, 0, flagged, weights), ~np.isnan(scores)
    counts, unit = effective_counts(truth, weights)
    effect = design_effect(truth[known], scores[known], None if groups is None else groups[known])
    found = _ranking_intervals(truth, scores, counts / effect, unit)
    found |= _share_intervals(truth, flagged, counts / effect, unit)
    return {name: None if figures[name] is None else ends for name, ends in found.items()}


def _own_credit(truth: np.ndarray, scores: np.ndarray) -> float:
    """AP's upward bias from counting each positive in its own precision. Few make it large."""
    hits, flagged = (
        len(each) - np.searchsorted(np.sort(each), scores[truth])
        for each in (scores[truth], scores[~np.isnan(scores)])
    )
    return float(np.mean(hits / flagged - (hits - 1) / np.maximum(flagged - 1, 1)))


def _of_mean(values: np.ndarray, ends: np.ndarray, together: float, bias: float) -> Interval:
    """The labels' margins add as independent errors do, times how far they move `together`.

    A `bias` that they share does not shrink with their number, so it widens the lower margin.
    """
    below, above = np.sqrt(((ends - values[:, None]) ** 2).sum(axis=0)) * together / len(values)
    low = max(values.mean() - below - bias, ends[:, 0].mean())
    return float(low), float(min(values.mean() + above, ends[:, 1].mean()))


def _moving_together(resampled: np.ndarray) -> float:
    """The spread of the labels' mean, over what it would be were they independent. At least 1."""
    defined = np.ma.masked_invalid(resampled)
    alone = np.sqrt(defined.var(axis=1).sum()) / np.isfinite(resampled).any(axis=1).sum()
    return max(1.0, float(np.nanstd(mean_of_labels(resampled)) / alone)) if alone > 1e-9 else 1.0


def all_intervals(
    labels: Sequence[str],
    targets: np.ndarray,
    scores: np.ndarray,
    flags: np.ndarray,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> dict[str, Any]:
    """Intervals in the shape of `summarise`'s figures. `flags` are the rows' decisions."""
    weights = np.ones_like(scores) if weights is None else weights
    columns = list(zip(targets.T, scores.T, flags.T, weights.T, strict=True))
    each = [intervals(*column[:3], groups, column[3]) for column in columns]
    figures = [label_figures(truth, score, 0, *rest) for truth, score, *rest in columns]
    together = 1.0
    if targets.any(axis=0).sum() > 1:
        together = _moving_together(resampled_figures(targets, scores, groups)["average_precision"])
    macro: dict[str, Interval] = dict.fromkeys(MACRO_FIGURES)
    for name in MACRO_FIGURES:
        if defined := [n for n, found in enumerate(each) if found[name]]:
            values = np.array([figures[n][name] for n in defined])
            ends, bias = np.array([each[n][name] for n in defined]), 0.0
            if name == "average_precision":
                bias = float(np.mean([_own_credit(*columns[n][:2]) for n in defined]))
            macro[name] = _of_mean(values, ends, together, bias)
    return {"labels": dict(zip(labels, each, strict=True)), "macro": macro}
