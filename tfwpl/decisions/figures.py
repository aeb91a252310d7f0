"""Exact figures for a whole data set. Undefined is None, as JSON has no NaN."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

MACRO_FIGURES = ("auc", "average_precision", "f1")


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def mean_defined(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return ratio(sum(defined), len(defined))


def has_both_classes(targets: np.ndarray) -> np.ndarray:
    """For each label, whether it has both positives and negatives."""
    return ~np.isin(targets.sum(axis=0), (0, len(targets)))


def macro_average_precision(targets: np.ndarray, scores: np.ndarray) -> float:
    """scikit-learn's AP, for all labels at once, averaged over those with a positive."""
    present = targets.any(axis=0)
    targets, scores = targets.T[present], scores.T[present]
    order = np.argsort(-scores, axis=1)
    truth, ranked = np.take_along_axis(targets, order, 1), np.take_along_axis(scores, order, 1)
    places = np.arange(scores.shape[1])
    # A positive is found when the last of the rows that tie with it is.
    ends = np.where(np.diff(ranked, append=-np.inf) != 0, places, places[-1])
    ends = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    precision = np.take_along_axis(truth.cumsum(axis=1), ends, 1) / (ends + 1)
    return float(np.mean((precision * truth).sum(axis=1) / truth.sum(axis=1)))


def band_figures(positives: np.ndarray, negatives: np.ndarray) -> dict[str, np.ndarray]:
    """ROC AUC and AP from `(resamples, bands)` counts, best band first."""
    hits, alarms = positives.cumsum(axis=1), negatives.cumsum(axis=1)
    total = hits[:, -1]
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = hits / np.maximum(hits + alarms, 1e-12)
        return {
            "auc": (negatives * (hits - positives / 2)).sum(axis=1) / (total * alarms[:, -1]),
            "average_precision": (positives * precision).sum(axis=1) / total,
        }


def label_figures(
    truth: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    flagged: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> dict[str, Any]:
    """`weights` are the label's `service_weights`. "base_rate" is where the figures hold."""
    weights = np.ones(len(truth)) if weights is None else weights.astype(np.float64)
    tie, negatives = np.unique(-scores, return_inverse=True)[1], weights * ~truth
    ranking = band_figures(np.bincount(tie, truth)[None], np.bincount(tie, negatives)[None])
    flagged = scores >= threshold if flagged is None else flagged
    hits, positives = int((flagged & truth).sum()), int(truth.sum())
    flags = weights[flagged].sum()
    return {
        "auc": ranking["auc"].item() if positives and negatives.any() else None,
        "average_precision": ranking["average_precision"].item() if positives else None,
        "f1": ratio(2 * hits, positives + flags) if positives else None,
        "precision": ratio(hits, flags),
        "recall": ratio(hits, positives),
        "threshold": float(threshold),
        "positives": positives,
        "flag_share": ratio(flags, weights.sum()),
        "base_rate": ratio(positives, weights.sum()),
    }


def summarise(
    labels: Sequence[str],
    targets: np.ndarray,
    scores: np.ndarray,
    thresholds: Sequence[float],
    flags: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> dict[str, Any]:
    """Each label's figures, and their means over the labels for which they are defined.

    `flags` are the rows' decisions, where those are not made by `thresholds`.
    """
    optional = ([None] * len(labels) if each is None else each.T for each in (flags, weights))
    figures = map(label_figures, targets.T, scores.T, thresholds, *optional)
    each = dict(zip(labels, figures, strict=True))
    macro = {name: mean_defined(row[name] for row in each.values()) for name in MACRO_FIGURES}
    return {"labels": each, "macro": macro}


def withheld(summary: dict[str, Any]) -> dict[str, Any]:
    """`summarise`'s result for rows that are no random sample, and so say nothing of service."""
    facts = "threshold", "positives"
    each = {
        label: {name: value if name in facts else None for name, value in figures.items()}
        for label, figures in summary["labels"].items()
    }
    return {"labels": each, "macro": dict.fromkeys(summary["macro"])}
