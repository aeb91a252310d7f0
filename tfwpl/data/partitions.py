"""Dividing examples by their labels, keeping each group of them on one side."""

import numpy as np
import pandas as pd

from tfwpl.data.corpus import Examples
from tfwpl.data.fingerprints import Roles
from tfwpl.decisions.folds import stratified_parts


def group_numbers(examples: Examples) -> np.ndarray:
    """A row with no group of its own goes with identical texts, ignoring case and spacing."""
    numbers = pd.factorize(examples.keys)[0]
    if examples.groups is not None:
        numbers = np.where(examples.groups == "", numbers, -1 - pd.factorize(examples.groups)[0])
    return pd.factorize(numbers)[0]


def pooled(groups: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each group, the flags that any of its rows has."""
    found = np.zeros((groups.max(initial=-1) + 1, flags.shape[1]), bool)
    rows, columns = np.nonzero(flags)
    found[groups[rows], columns] = True
    return found


def hold_out(
    examples: Examples, share: float, seed: int, earlier: Roles | None = None
) -> tuple[Examples, Examples]:
    """Split into the rest and a stratified share of the groups.

    Labels take their share in turn, rarest first, which also stratifies multi-label data. A group
    with an `earlier` role keeps it.
    """
    groups = group_numbers(examples)
    targets = pooled(groups, examples.targets)
    order = np.random.default_rng(seed).permutation(len(targets))
    targets = targets[order]
    strata = np.vstack([targets.T, ~targets.any(axis=1)])
    held, placed = np.zeros((2, len(targets)), bool)
    if earlier:
        roles = np.stack([np.isin(examples.keys, keys) for keys in earlier], axis=1)
        learnt, held = pooled(groups, roles)[order].T
        placed = learnt | held
    for stratum in np.argsort(strata.sum(axis=1), kind="stable"):
        members = strata[stratum]
        quota = max(round(share * members.sum()), int(members.sum() > 1)) - held[members].sum()
        held[np.flatnonzero(members & ~placed)[: max(quota, 0)]] = True
        placed |= members
    is_held = held[np.argsort(order)][groups]
    return examples.take(np.flatnonzero(~is_held)), examples.take(np.flatnonzero(is_held))


def deal_folds(examples: Examples, folds: int, seed: int) -> list[np.ndarray]:
    """The rows of each fold, stratified. There are no more folds than groups."""
    groups = group_numbers(examples)
    parts = stratified_parts(pooled(groups, examples.targets), folds, seed)
    dealt = [np.flatnonzero(np.isin(groups, part)) for part in parts if len(part)]
    # The first fold stops training early, so it is the one that has the most labels.
    return sorted(dealt, key=lambda rows: -examples.targets[rows].any(axis=0).sum())


def texts_in_several_groups(examples: Examples) -> int:
    """Joining their groups would chain together everyone who wrote "Thanks"."""
    return int((pd.Series(group_numbers(examples)).groupby(examples.keys).nunique() > 1).sum())
