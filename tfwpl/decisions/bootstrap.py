"""How much a figure would move on another test set like this one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from tfwpl.decisions.figures import MACRO_FIGURES, band_figures
from tfwpl.decisions.proportions import share_interval

_RESAMPLES, _DRAWS_AT_ONCE = 500, 2**20
Interval = tuple[float, float] | None


def _bands(truth: np.ndarray, scores: np.ndarray, threshold: float) -> tuple[np.ndarray, int]:
    """Each row's band, from the highest scores down, and how many bands are flagged.

    Neighbouring negatives are interchangeable, so the bands are about twice the positives.
    """
    negated, tie = np.unique(-scores, return_inverse=True)
    positive, flagged = np.bincount(tie, truth) > 0, -negated >= threshold
    edge = positive[1:] | positive[:-1] | (flagged[1:] != flagged[:-1])
    starts = np.concatenate([[True], edge])
    return (starts.cumsum() - 1)[tie], int(flagged[starts].sum())


def _rounds(draws: int) -> list[int]:
    """How many resamples of that many draws to make at a time, to bound the memory."""
    rounds = min(_RESAMPLES, _RESAMPLES * draws // _DRAWS_AT_ONCE + 1)
    return [len(part) for part in np.array_split(range(_RESAMPLES), rounds)]


def _percentiles(values: np.ndarray) -> Interval:
    values = values[np.isfinite(values)]
    return tuple(np.percentile(values, (2.5, 97.5)).tolist()) if len(values) else None


def _share_intervals(truth: np.ndarray, flagged: np.ndarray) -> dict[str, Interval]:
    found: dict[str, Interval] = {}
    for name, total in (("precision", flagged.sum()), ("recall", truth.sum())):
        low, high = share_interval((truth & flagged).sum(), total, 0.95)
        found[name] = (float(low), float(high)) if total else None
    return found


def intervals(truth: np.ndarray, scores: np.ndarray, threshold: float) -> dict[str, Interval]:
    """One label's 95% intervals: exact for precision and recall, else by a Poisson bootstrap."""
    band, flagged = _bands(truth, scores, threshold)
    counts = np.bincount(band, truth), np.bincount(band, ~truth)
    rng, rounds = np.random.default_rng(0), []
    for size in _rounds(len(counts[0])):
        drawn = [rng.poisson(side, (size, len(side))) for side in counts]
        rounds.append(band_figures(drawn[0], drawn[1], flagged))
    found = {key: _percentiles(np.concatenate([each[key] for each in rounds])) for key in rounds[0]}
    return found | _share_intervals(truth, scores >= threshold)


def _weights(groups: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for size in _rounds(groups):
        yield rng.poisson(1, (groups, size)).astype(np.float32)


def _tally(
    truth: np.ndarray, scores: np.ndarray, threshold: float, groups: np.ndarray
) -> tuple[sparse.csr_array, int]:
    """Each group's negatives and then positives in each band, and how many bands are flagged."""
    band, flagged = _bands(truth, scores, threshold)
    shape = 2 * band.max() + 2, groups.max() + 1
    members = sparse.coo_array((np.ones(len(band), "f"), (2 * band + truth, groups)), shape)
    return members.tocsr(), flagged


def resampled_figures(
    targets: np.ndarray,
    scores: np.ndarray,
    thresholds: Sequence[float] | None = None,
    groups: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """`(label, resample)` for each macro figure; NaN where undefined. Groups are drawn whole.

    The same rows always get the same resamples, which makes models comparable.
    """
    groups = np.arange(len(targets)) if groups is None else groups
    cuts = [np.inf] * targets.shape[1] if thresholds is None else thresholds
    tallies = [_tally(*each, groups) for each in zip(targets.T, scores.T, cuts, strict=True)]
    rounds = []
    for weights in _weights(groups.max() + 1):
        labels = []
        for members, flagged in tallies:
            counts = (members @ weights).T.astype(float)
            labels.append(band_figures(counts[:, 1::2], counts[:, ::2], flagged))
        rounds.append({name: np.array([each[name] for each in labels]) for name in MACRO_FIGURES})
    return {name: np.hstack([each[name] for each in rounds]) for name in MACRO_FIGURES}


def mean_of_labels(resampled: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(resampled).mean(axis=0).filled(np.nan)


def all_intervals(
    labels: Sequence[str],
    targets: np.ndarray,
    scores: np.ndarray,
    thresholds: Sequence[float],
    groups: np.ndarray | None = None,
) -> dict[str, Any]:
    """Intervals in the shape of `summarise`'s figures. Precision's and recall's ignore groups."""
    resampled = resampled_figures(targets, scores, thresholds, groups)
    each = {
        label: {
            **{name: _percentiles(values[n]) for name, values in resampled.items()},
            **_share_intervals(targets[:, n], scores[:, n] >= thresholds[n]),
        }
        for n, label in enumerate(labels)
    }
    macro = {name: _percentiles(mean_of_labels(values)) for name, values in resampled.items()}
    return {"labels": each, "macro": macro}
