"""Resampling rows, to see how much a figure would move on another test set like this one."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from tfwpl.decisions.figures import band_figures

RESAMPLES, _DRAWS_AT_ONCE = 500, 2**20


def bands(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Number the rows from the highest score down, giving each run of negatives one number."""
    tie = np.unique(-scores, return_inverse=True)[1]
    positive = np.bincount(tie, truth) > 0
    starts = np.concatenate([[True], positive[1:] | positive[:-1]])
    return (starts.cumsum() - 1)[tie]


def rounds(draws: int) -> list[int]:
    """How many resamples of that many draws to make at a time, to bound the memory."""
    count = min(RESAMPLES, RESAMPLES * draws // _DRAWS_AT_ONCE + 1)
    return [len(part) for part in np.array_split(range(RESAMPLES), count)]


def group_weights(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Poisson weights, `(group, resample)`. The seed is fixed, so that models are comparable."""
    rng, count = np.random.default_rng(0), groups.max() + 1
    for size in rounds(count):
        yield rng.poisson(1, (count, size)).astype(np.float32)


def tally(truth: np.ndarray, band: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """Each group's counts, with a row for each band's negatives and one for its positives."""
    shape = 2 * band.max() + 2, groups.max() + 1
    return sparse.coo_array((np.ones(len(band), "f"), (2 * band + truth, groups)), shape).tocsr()


def resampled_figures(
    targets: np.ndarray, scores: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """`(label, resample)` for ROC AUC and AP; NaN where undefined. Groups are drawn whole."""
    groups = np.arange(len(targets)) if groups is None else groups
    columns = zip(targets.T, scores.T, strict=True)
    tallies = [tally(truth, bands(truth, score), groups) for truth, score in columns]
    found = []
    for weights in group_weights(groups):
        counts = ((members @ weights).T.astype(float) for members in tallies)
        labels = [band_figures(each[:, 1::2], each[:, ::2]) for each in counts]
        found.append({name: np.array([each[name] for each in labels]) for name in labels[0]})
    return {name: np.hstack([each[name] for each in found]) for name in found[0]}


def mean_of_labels(resampled: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(resampled).mean(axis=0).filled(np.nan)
