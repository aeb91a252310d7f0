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
from tfwpl.decisions.proportions import share_interval

Interval = tuple[float, float] | None
_RANKING = ("auc", "average_precision")
_ADDED_NEGATIVE = 0.5


def _ranking_intervals(truth: np.ndarray, scores: np.ndarray, effect: float) -> dict[str, Interval]:
    """Intervals for AUC and AP by Rubin's Bayesian bootstrap, with added rows at both ends."""
    band, rng = bands(truth, scores), np.random.default_rng(0)
    counts = [np.pad(np.bincount(band, side), 1) / effect for side in (truth, ~truth)]
    lows: list[dict[str, np.ndarray]] = []
    highs: list[dict[str, np.ndarray]] = []
    for size in rounds(2 * len(counts[0])):
        drawn = [rng.standard_gamma(side, (size, len(side))) for side in counts]
        added = rng.standard_gamma([[1.0], [_ADDED_NEGATIVE]], (2, size))
        for figures, (positive_at, negative_at) in ((lows, (-1, 0)), (highs, (0, -1))):
            positives, negatives = (side.copy() for side in drawn)
            positives[:, positive_at], negatives[:, negative_at] = added
            figures.append(band_figures(positives, negatives))

    def end(figures: list[dict[str, np.ndarray]], name: str, percent: float) -> float:
        return float(np.percentile(np.concatenate([each[name] for each in figures]), percent))

    return {name: (end(lows, name, 2.5), min(end(highs, name, 97.5), 1.0)) for name in _RANKING}


def _share_intervals(truth: np.ndarray, flagged: np.ndarray, effect: float) -> dict[str, Interval]:
    found: dict[str, Interval] = {}
    for name, rows in (("f1", truth | flagged), ("precision", flagged), ("recall", truth)):
        ends = np.array(share_interval((truth & flagged).sum() / effect, rows.sum() / effect, 0.95))
        if name == "f1":  # It follows from the hits' share of the rows that are either.
            ends = 2 * ends / (1 + ends)
        found[name] = (float(ends[0]), float(ends[1])) if rows.any() else None
    return found


def intervals(
    truth: np.ndarray, scores: np.ndarray, flagged: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, Interval]:
    """An interval for each of one label's figures, or None where the figure is undefined."""
    figures, effect = label_figures(truth, scores, 0, flagged), design_effect(truth, scores, groups)
    found = _ranking_intervals(truth, scores, effect) | _share_intervals(truth, flagged, effect)
    return {name: None if figures[name] is None else ends for name, ends in found.items()}


def _own_credit(truth: np.ndarray, scores: np.ndarray) -> float:
    """AP's upward bias from counting each positive in its own precision. Few make it large."""
    hits, flagged = (
        len(each) - np.searchsorted(np.sort(each), scores[truth])
        for each in (scores[truth], scores)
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
) -> dict[str, Any]:
    """Intervals in the shape of `summarise`'s figures. `flags` are the rows' decisions."""
    columns = list(zip(targets.T, scores.T, flags.T, strict=True))
    each = [intervals(*column, groups) for column in columns]
    figures = [label_figures(truth, score, 0, flagged) for truth, score, flagged in columns]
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
