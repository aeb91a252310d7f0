"""Dividing rows by their labels, keeping each group of them on one side."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tfwpl.data.near_copies import Sketches
from tfwpl.decisions.folds import stratified_parts
from tfwpl.rows import Role, Rows
from tfwpl.rows.fingerprints import Roles


def with_families(rows: Rows) -> Rows:
    return rows.with_column(Role.FAMILY, Sketches.of(rows).families()) if rows.has_text else rows


def family_numbers(rows: Rows) -> np.ndarray:
    """A number for each row, shared by near copies or, if none were marked, by identical texts."""
    return pd.factorize(rows.keys if rows.families is None else rows.families)[0]


def group_numbers(rows: Rows) -> np.ndarray:
    """A number for each row's group. A row without a group shares one with its copies."""
    numbers = family_numbers(rows)
    if rows.groups is not None:
        numbers = np.where(rows.groups == "", numbers, -1 - pd.factorize(rows.groups)[0])
    return pd.factorize(numbers)[0]


def rows_with(groups: np.ndarray, flags: Any) -> sparse.csr_array:
    """For each group, how many of its rows have each flag."""
    cells = sparse.coo_array(flags)
    places, shape = (groups[cells.row], cells.col), (groups.max(initial=-1) + 1, cells.shape[1])
    return sparse.coo_array((np.ones(cells.nnz, np.int32), places), shape).tocsr()


def hold_out(
    rows: Rows, share: float, seed: int, earlier: Roles | None = None
) -> tuple[Rows, Rows]:
    """Split into the rest and a stratified share of the groups.

    Labels take their share in turn, rarest first, which also stratifies multi-label data. A group
    keeps the `earlier` role that most of its texts had.
    """
    groups = group_numbers(rows)
    order = np.random.default_rng(seed).permutation(groups.max(initial=-1) + 1)
    having = rows_with(groups, rows.flags)[order]
    by_label = having.tocsc().sorted_indices()
    strata = np.split(by_label.indices, by_label.indptr[1:-1])
    strata.append(np.flatnonzero(np.diff(having.indptr) == 0))
    held, placed = np.zeros((2, len(order)), bool)
    if earlier:
        roles = np.stack([np.isin(rows.keys, keys) for keys in earlier], axis=1)
        learnt, tested = rows_with(groups, roles)[order].toarray().T
        held, placed = (tested > 0) & (tested >= learnt), learnt + tested > 0
    for members in sorted(strata, key=len):
        quota = max(round(share * len(members)), int(len(members) > 1)) - held[members].sum()
        free = members[~placed[members]]
        if earlier:  # A shortfall among the old rows is not made up from the new ones.
            quota = min(quota, math.ceil(share * len(free)))
        held[free[: max(quota, 0)]] = True
        placed[members] = True
    is_held = held[np.argsort(order)][groups]
    return rows.take(np.flatnonzero(~is_held)), rows.take(np.flatnonzero(is_held))


def deal_folds(rows: Rows, folds: int, seed: int) -> list[np.ndarray]:
    """The rows of each fold, stratified. There are no more folds than groups."""
    groups = group_numbers(rows)
    parts = stratified_parts(rows_with(groups, rows.flags).toarray() > 0, folds, seed)
    dealt = [np.flatnonzero(np.isin(groups, part)) for part in parts if len(part)]
    # The first fold stops training early, so it is the one that has the most labels.
    return sorted(dealt, key=lambda fold: -rows.targets[fold].any(axis=0).sum())
