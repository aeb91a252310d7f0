"""Stratified folds, for any number of labels."""

from collections.abc import Iterator

import numpy as np

_VALIDATION_PARTS = 5


def _strata(targets: np.ndarray) -> np.ndarray:
    """Each row's rarest label, or -1. A label too rare to spread over folds is passed over."""
    counts = targets.sum(axis=0)
    rarity = np.where(targets & (counts > 1), counts, np.inf)
    return np.where(np.isfinite(rarity).any(axis=1), rarity.argmin(axis=1), -1)


def _deal(rows: np.ndarray, strata: np.ndarray, parts: int, seed: int) -> list[np.ndarray]:
    shuffled = np.random.default_rng(seed).permutation(rows)
    ordered = shuffled[np.argsort(strata[shuffled], kind="stable")]
    return [np.sort(ordered[part::parts]) for part in range(parts)]


def stratified_parts(targets: np.ndarray, parts: int, seed: int) -> list[np.ndarray]:
    return _deal(np.arange(len(targets)), _strata(targets), parts, seed)


def stratified_folds(
    targets: np.ndarray, folds: int, seed: int
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the training, validation and test rows of each fold."""
    rows, strata = np.arange(len(targets)), _strata(targets)
    for test in stratified_parts(targets, folds, seed):
        rest = np.setdiff1d(rows, test)
        validation = _deal(rest, strata, _VALIDATION_PARTS, seed)[0]
        yield np.setdiff1d(rest, validation), validation, test
