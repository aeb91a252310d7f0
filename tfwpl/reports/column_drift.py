"""Whether each feature of new rows is spread as that of held-out rows was."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfwpl.decisions.drift_tests import LEAST_DISTANCE, LEVEL, surprise
from tfwpl.rows import Rows
from tfwpl.rows.features import Feature, Kind, as_numpy, gaps, kind_of
from tfwpl.rows.fingerprints import value_keys
from tfwpl.store.record import ColumnProfile

_DECILES, _MEDIAN, _BUCKETS = np.linspace(0.1, 0.9, 9), 4, 64
_LEAST_TESTED = 0.02  # A smaller change of a share is not worth a test.


def _edges(array: pa.Array) -> np.ndarray:
    """Dates have none, since new rows' dates are always other ones."""
    has_order = kind_of(array) in (Kind.NUMBER, Kind.BOOLEAN)
    values = as_numpy(array) if has_order else np.zeros(0)
    values = values[~np.isnan(values)]
    return np.quantile(values, _DECILES) if len(values) else np.full(len(_DECILES), np.nan)


def _counts(array: pa.Array, edges: np.ndarray) -> np.ndarray:
    """Categories are counted in buckets, so that none is stored and none is picked by its count."""
    is_gap, counts = gaps(array), np.zeros(1 + _BUCKETS, int)
    if kind_of(array) == Kind.CATEGORY:
        counts[1:] = np.bincount(
            (value_keys(array)[~is_gap] % _BUCKETS).astype(int), None, _BUCKETS
        )
    else:
        values = as_numpy(array)
        counts[1 : 1 + len(edges)] = [(values <= edge).sum() for edge in edges]
    counts[0] = is_gap.sum()
    return counts


def column_profile(rows: Rows, features: Sequence[Feature]) -> ColumnProfile | None:
    if not features:
        return None
    arrays = [rows.feature_arrays[each.name] for each in features]
    edges = np.array(list(map(_edges, arrays)))
    return ColumnProfile(edges, np.array(list(map(_counts, arrays, edges))), np.array(len(rows)))


def column_medians(profile: ColumnProfile, features: Sequence[Feature]) -> dict[str, float]:
    medians = profile.edges[:, _MEDIAN].tolist()
    return {feature.name: median for feature, median in zip(features, medians, strict=True)}


def column_drift(
    before: ColumnProfile, rows: Rows, features: Sequence[Feature], expected: float = 0.0
) -> dict[str, dict[str, Any]]:
    """`distance` is the share of the rows that has moved beyond chance. `expected` may move."""
    found, size = {}, int(before.rows)
    for feature, edges, old in zip(features, before.edges, before.counts, strict=True):
        new = _counts(array := rows.feature_arrays[feature.name], edges)
        changes = new / len(rows) - old / size
        tested = np.flatnonzero(np.abs(changes) >= _LEAST_TESTED)
        old_and_new = (old[tested], size), (new[tested], len(rows))
        chance = np.minimum(
            surprise(*old_and_new[0], *old_and_new[1]), surprise(*old_and_new[1], *old_and_new[0])
        )
        tests = 2 * len(features) * max(int(np.count_nonzero(old + new)), 1)
        sure = changes[tested[chance < LEVEL / tests]]
        if feature.kind == Kind.CATEGORY:
            distance = max(sure.clip(0).sum(), (-sure).clip(0).sum())
        else:
            distance = np.abs(sure).max(initial=0)
        # Gaps can grow only so far by the loss of other rows.
        more_gaps = new[0] / len(rows) - old[0] / size / (1 - expected)
        is_emptier = 0 in tested[chance < LEVEL / tests] and more_gaps >= LEAST_DISTANCE
        medians = {"held_out": float(edges[_MEDIAN]), "new": float(_edges(array)[_MEDIAN])}
        found[feature.name] = {
            "distance": float(distance),
            "moved": bool(distance >= LEAST_DISTANCE + expected or is_emptier),
            "missing": {"held_out": float(old[0] / size), "new": float(new[0] / len(rows))},
            "median": None if np.isnan(list(medians.values())).any() else medians,
        }
    return found
