"""Whether one model ranks better than another, on the same rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfwpl.decisions.bootstrap import mean_of_labels, resampled_figures
from tfwpl.decisions.figures import macro_average_precision

# On many rows even a change of seed is significant. A smaller gap than this is called the same.
LEAST_GAP = 0.01
_UNSEEN_GAP = 0.6  # In precision, between the models, at one more positive.


def _gap(
    targets: np.ndarray, a: np.ndarray, b: np.ndarray, groups: np.ndarray, resampled: np.ndarray
) -> dict[str, Any]:
    from scipy import stats

    positives = len(np.unique(groups[targets.any(axis=1)]))
    if not positives:
        return {"a": None, "b": None, "difference": None, "interval": None, "verdict": "same"}
    first, second = (macro_average_precision(targets, scores) for scores in (a, b))
    gap, margin = second - first, 2.0
    if positives > 1:  # Student's t, since the spread is known from so few.
        spread = stats.t.ppf(0.975, positives - 1) * np.nanstd(resampled)
        # Models that agree on a few positives may differ on the next, as no resample can show.
        counts = targets.sum(axis=0)[targets.any(axis=0)]
        margin = float(np.hypot(spread, np.linalg.norm(_UNSEEN_GAP / (counts + 1)) / len(counts)))
    is_clear = abs(gap) > max(margin, LEAST_GAP)
    return {
        "a": first,
        "b": second,
        "difference": gap,
        "interval": (max(gap - margin, -1.0), min(gap + margin, 1.0)),
        "verdict": ("better" if gap > 0 else "worse") if is_clear else "same",
    }


def shared_labels(a: Sequence[str], b: Sequence[str]) -> tuple[list[str], list[int], list[int]]:
    """The labels that both models have, in `a`'s order, and their columns in each."""
    shared = [label for label in a if label in b]
    return shared, list(map(a.index, shared)), list(map(b.index, shared))


def paired_comparison(
    labels: Sequence[str], targets: np.ndarray, a: np.ndarray, b: np.ndarray, groups: np.ndarray
) -> dict[str, Any]:
    """B's AP against A's, for each label and for their mean, with paired 95% intervals."""
    # A row whose label is not known ranks last, where it changes no AP.
    a, b = (np.where(np.isnan(each), np.nanmin(each) - 1, each) for each in (a, b))
    first, second = (resampled_figures(targets, each, groups=groups) for each in (a, b))
    gaps = second["average_precision"] - first["average_precision"]
    macro = _gap(targets, a, b, groups, mean_of_labels(gaps))
    each = {
        label: _gap(targets[:, [n]], a[:, [n]], b[:, [n]], groups, gaps[n])
        for n, label in enumerate(labels)
    }
    return {"verdict": macro["verdict"], "rows": len(targets), "macro": macro, "labels": each}
