"""How well each feature alone tells a label. One that does so perfectly is usually a leak."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
from scipy import sparse

from tfwpl.data.partitions import group_numbers
from tfwpl.data.splits import Splits
from tfwpl.data.strata import at_most
from tfwpl.decisions.figures import band_figures
from tfwpl.errors import InputError, listing
from tfwpl.rows import Role, Rows
from tfwpl.rows.features import Kind, as_numpy, kind_of
from tfwpl.rows.fingerprints import mixed

_LEAK, _ENOUGH_TO_TELL = 0.99, 15
_MOST_CELLS, _FEWEST_ROWS = 100_000, 10_000  # A cell is a row and a label.


def _counts(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum `(half, class, label, row)` weights over the rows of each value, in the values' order."""
    places = np.unique(values, return_inverse=True)[1]
    members = sparse.csr_array((np.ones(len(places), "f"), (np.arange(len(places)), places)))
    return (weights.reshape(-1, len(places)) @ members).reshape(*weights.shape[:-1], -1)


def _by_held_out_rates(counts: np.ndarray) -> np.ndarray:
    """The AP in each half of the rows, by the other half's share of positives for each value."""
    precisions = []
    for (positives, negatives), held_out in zip(counts, counts[::-1], strict=True):
        prior = positives.sum(1, keepdims=True) / (positives + negatives).sum(1, keepdims=True)
        rates = (positives + prior) / (positives + negatives + 1)
        order = np.argsort(-rates, axis=1, kind="stable")
        ranked = (np.take_along_axis(each, order, 1) for each in held_out)
        precisions.append(band_figures(*ranked)["average_precision"])
    return np.mean(precisions, axis=0)


def _precisions(array: pa.Array, weights: np.ndarray) -> Iterator[np.ndarray]:
    """Each label's AP, by each way in which one column can rank rows."""
    is_category = kind_of(array) == Kind.CATEGORY
    values = array.indices.to_numpy() if is_category else as_numpy(array)
    yield _by_held_out_rates(counts := _counts(values, weights))
    if is_category:
        return
    # Ranking by the number itself learns nothing, so all rows count. Gaps go to either end.
    whole, has_gaps = counts.sum(axis=0), np.isnan(values).any()
    for ordered in (whole, np.roll(whole, 1, axis=-1))[: 1 + has_gaps]:
        yield band_figures(*ordered)["average_precision"]
        yield band_figures(*ordered[..., ::-1])["average_precision"]
    has_positives = whole[0] > 0  # The positives may also fill a range of their own.
    within = np.maximum.accumulate(has_positives, 1)
    within &= np.maximum.accumulate(has_positives[:, ::-1], 1)[:, ::-1]
    yield whole[0].sum(axis=1) / (whole.sum(axis=0) * within).sum(axis=1)


def lone_precisions(rows: Rows, names: Collection[str]) -> np.ndarray:
    """`(feature, label)`: the AP of each feature alone, for the rarer side of each label."""
    rows = rows.with_column(Role.WEIGHT, np.ones(len(rows)))
    rows = at_most(rows, max(_MOST_CELLS / rows.flags.shape[1], _FEWEST_ROWS))
    truth = rows.targets.T ^ (np.average(rows.targets, 0, rows.weights) > 0.5)[:, None]
    half = mixed(group_numbers(rows).astype(np.uint64) + 1) % 2 == 0
    weights = np.array([half, ~half])[:, None, None] * np.array([truth, ~truth])
    weights = (weights * rows.loss_weights).astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):  # A half may have no positive.
        found = [np.fmax.reduce(list(_precisions(rows.feature_arrays[n], weights))) for n in names]
    return np.nan_to_num(np.reshape(found, (len(names), len(truth))))


def refuse_leaks(splits: Splits) -> None:
    """Stop at a feature that the user did not name, and that alone gives a label away."""
    columns = splits.corpus.columns
    asked = columns.feature_options or {}
    named = {name.casefold() for name in asked.get("feature_column", ())}
    names = [each.name for each in columns.features if each.name.casefold() not in named]
    if not (names and asked.get("all_features")):
        return
    rows = splits.seen
    can_tell = np.minimum(rows.positives, len(rows) - rows.positives) >= _ENOUGH_TO_TELL
    precisions = lone_precisions(rows, names) * can_tell
    if leaks := [names[n] for n in np.flatnonzero(precisions.max(axis=1) >= _LEAK)]:
        first = precisions[names.index(leaks[0])]
        also = f" So do {listing(leaks[1:])}." if leaks[1:] else ""
        raise InputError(
            f"The column {leaks[0]!r} alone tells {splits.labels[first.argmax()]!r}, with an AP of "
            f"{first.max():.3f} on held-out rows.{also} Such a column is usually filled in after "
            f"the outcome. Leave it out with --ignore-column {leaks[0]!r} or, if it is known in "
            f"service, give --all-features --feature-column {leaks[0]!r}."
        )
