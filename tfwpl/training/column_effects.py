"""Which columns mattered: how far a model's decisions move when one column is shuffled."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from tfwpl.data.strata import at_most
from tfwpl.data.telling_columns import lone_precisions
from tfwpl.rows import Role, Rows
from tfwpl.training.fitted import TrainingDetails

_ROWS, _MOST_COLUMNS, _TRIED_OF_MORE = 400, 60, 25


def column_effects(trained: TrainingDetails, thresholds: Sequence[float]) -> dict[str, float]:
    """Each column's share of all the movement, largest first. The text counts as one column.

    Of very many features, only those that tell most on their own are tried.
    """
    columns, blend = trained.splits.corpus.columns, trained.blend
    names = [each.name for each in columns.features]
    if len(names) > _MOST_COLUMNS:
        alone = lone_precisions(trained.splits.train, names).max(axis=1)
        names = [names[n] for n in np.argsort(-alone, kind="stable")[:_TRIED_OF_MORE]]
    rows = at_most(trained.test_rows, _ROWS) or trained.test_rows
    order = np.random.default_rng(0).permutation(len(rows))
    branches = {name: blend.branches[name] for name, weight in blend.weights.items() if weight}
    logits = {name: branch.scores(rows) for name, branch in branches.items()}

    def leanings(changed: dict[str, np.ndarray]) -> np.ndarray:
        own, unused = logits | changed, np.zeros(rows.targets.shape, np.float32)
        scores = blend.mix([own.get(name, unused) for name in blend.branches])
        return special.expit(scores - np.array(thresholds))

    unshuffled = leanings({})

    def effect(shuffled: Rows, of_text: bool = False) -> float:
        affected = (n for n, branch in branches.items() if of_text or branch.reads_features)
        changed = {name: branches[name].scores(shuffled) for name in affected}
        return float(np.abs(leanings(changed) - unshuffled).mean())

    arrays = rows.feature_arrays
    effects = {n: effect(rows.with_column(Role.FEATURE, arrays[n].take(order), n)) for n in names}
    if rows.has_text:
        other_texts = Rows.of(rows.take(order).texts, features=arrays)
        effects[" + ".join(columns.text_columns)] = effect(other_texts, of_text=True)
    total = sum(effects.values()) or 1.0
    return {n: round(effects[n] / total, 4) for n in sorted(effects, key=lambda n: -effects[n])}
