"""How much a figure would move on another test set like this one."""

import numpy as np

_RESAMPLES = 500
_RESAMPLES_AT_ONCE = 50


def _figures(positives: np.ndarray, negatives: np.ndarray, flagged: int) -> dict[str, np.ndarray]:
    """Figures from `(resamples, groups)` counts, best group first, the first `flagged` flagged."""
    hits, alarms = positives.cumsum(axis=1), negatives.cumsum(axis=1)
    total = hits[:, -1]
    right, wrong = positives[:, :flagged].sum(axis=1), negatives[:, :flagged].sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "auc": (negatives * (hits - positives / 2)).sum(axis=1) / (total * alarms[:, -1]),
            "average_precision": (positives * hits / np.maximum(hits + alarms, 1)).sum(axis=1)
            / total,
            "f1": 2 * right / (total + right + wrong),
            "precision": right / (right + wrong),
            "recall": right / total,
        }


def _tie_groups(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct scores from the highest down, and each row's place among them."""
    negated, group = np.unique(-scores, return_inverse=True)
    return -negated, group


def intervals(
    truth: np.ndarray, scores: np.ndarray, threshold: float
) -> dict[str, tuple[float, float] | None]:
    """95% percentile intervals, from a seeded Poisson bootstrap of the rows."""
    cuts, group = _tie_groups(scores)
    positives, negatives = np.bincount(group, truth), np.bincount(group, ~truth)
    # Neighbouring negatives are interchangeable, so the work depends only on the positives.
    flagged = cuts >= threshold
    edge = (positives[1:] > 0) | (positives[:-1] > 0) | (flagged[1:] != flagged[:-1])
    starts = np.flatnonzero(np.concatenate([[True], edge]))
    counts = [np.add.reduceat(side, starts) for side in (positives, negatives)]

    rng = np.random.default_rng(0)
    rounds = []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = [rng.poisson(side, (_RESAMPLES_AT_ONCE, len(side))) for side in counts]
        rounds.append(_figures(drawn[0], drawn[1], int(flagged[starts].sum())))
    found: dict[str, tuple[float, float] | None] = {}
    for name in rounds[0]:
        values = np.concatenate([each[name] for each in rounds])
        values = values[np.isfinite(values)]
        found[name] = tuple(np.percentile(values, (2.5, 97.5))) if len(values) else None
    return found


def resampled_average_precision(
    targets: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Macro AP under each row of `weights`. Sharing the weights makes models comparable."""
    values = []
    for truth, column in zip(targets.T, scores.T, strict=True):
        order = np.argsort(-column, kind="stable")
        starts = np.flatnonzero(np.diff(column[order], prepend=np.inf))
        sides = [
            np.add.reduceat((weights * side)[:, order], starts, axis=1) for side in (truth, ~truth)
        ]
        values.append(_figures(sides[0], sides[1], 0)["average_precision"])
    return np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)
