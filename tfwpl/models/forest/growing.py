"""Growing a forest with scikit-learn, and copying it into a layer."""

import numpy as np
from scipy import special
from sklearn.ensemble import RandomForestClassifier

from tfwpl.data.partitions import group_numbers
from tfwpl.data.strata import Strata
from tfwpl.models.columns.matrix import ColumnMatrix
from tfwpl.models.forest.model import GAP, Forest
from tfwpl.rows import Rows

_MOST_ROWS, _MOST_CELLS, _MOST_SHARES = 30_000, 20_000_000, 4_000_000
_MOST_LEAVES, _MOST_DEPTH, _FEWEST_IN_A_LEAF = 1024, 24, 2
_FEW_CATEGORIES, _PRIOR_ROWS, _PARTS = 32, 20, 5


def _category_rates(ids: np.ndarray, count: int, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """A number for each id that orders it by its rare labels, and one for each row to learn from.

    With many ids, a row's own label would show in its id's rate. So it gets the other rows' rate.
    """
    rarity = rows.flags @ (1 / np.maximum(rows.positives, 1))
    rarity /= rarity.mean()

    def rates(kept: np.ndarray) -> np.ndarray:
        totals, sizes = (np.bincount(ids, own, count) for own in (rarity * kept, kept * 1.0))
        return (totals + _PRIOR_ROWS) / (sizes + _PRIOR_ROWS)

    of_all = rates(np.ones(len(ids), bool))
    if count <= _FEW_CATEGORIES:
        ranks = np.argsort(np.argsort(of_all, kind="stable"))
        return ranks, ranks[ids]
    parts = group_numbers(rows) % _PARTS
    return of_all, np.array([rates(parts != part) for part in range(_PARTS)])[parts, ids]


def _floor_float32(values: np.ndarray) -> np.ndarray:
    """Rounded down, so that a float32 falls on the same side as of scikit-learn's float64."""
    rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def as_layer(grown: RandomForestClassifier, rates: list[np.ndarray]) -> Forest:
    trees = [each.tree_ for each in grown.estimators_]
    sizes = np.array([tree.node_count for tree in trees])
    roots, depth = sizes.cumsum() - sizes, max(int(tree.max_depth) for tree in trees)
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
    children = np.where(
        children < 0, np.arange(len(children))[:, None], children + roots.repeat(sizes)[:, None]
    )
    categories = list(map(len, rates))
    layer = Forest(len(trees), len(children), depth, int(grown.n_outputs_), categories)
    layer.roots.assign(roots)
    layer.children.assign(children.ravel())
    layer.columns.assign(np.concatenate([tree.feature for tree in trees]).clip(0))
    layer.thresholds.assign(_floor_float32(np.concatenate([tree.threshold for tree in trees])))
    layer.shares.assign(np.vstack([tree.value[:, :, 1] for tree in trees]))
    layer.rates.assign(np.concatenate([*rates, [0]]))
    return layer


def grow(matrix: ColumnMatrix, all_rows: Rows, trees: int, seed: int) -> Forest:
    """Many rows are sampled, rare labels first, and the logits are shifted to undo that."""
    labels = all_rows.flags.shape[1]
    strata = Strata(all_rows, 1 / min(_MOST_ROWS, _MOST_CELLS / (matrix.width + 10 * labels)))
    rows = all_rows if strata.is_whole else all_rows.take(strata.draw(all_rows)[0])
    x, rates = np.nan_to_num(matrix(rows), copy=False, nan=GAP).clip(GAP, -GAP), []
    for column, count in enumerate(matrix.categories, matrix.numbers):
        of_ids, x[:, column] = _category_rates(x[:, column].astype(int), count, rows)
        rates.append(of_ids)
    grown = RandomForestClassifier(
        trees,
        criterion="entropy",
        max_depth=_MOST_DEPTH,
        min_samples_leaf=_FEWEST_IN_A_LEAF,
        max_leaf_nodes=int(np.clip(_MOST_SHARES // (2 * trees * labels), 2, _MOST_LEAVES)),
        n_jobs=-1,
        random_state=seed % 2**32,
    ).fit(x, rows.targets if labels > 1 else rows.targets[:, 0], rows.weights)
    layer = as_layer(grown, rates)
    in_all, in_sample = (special.logit(own.positives / len(own)) for own in (all_rows, rows))
    layer.bias.assign(in_all - in_sample)
    return layer
