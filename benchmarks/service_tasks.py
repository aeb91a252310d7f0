"""Yes-or-no tasks from the suite's text sets, with enough positives to draw enriched files."""

from pathlib import Path

import numpy as np
from text_sets import load

from tfwpl.rows import Rows

# By task, its set and the labels that count as positive. None is any label.
TASKS = {
    "unfair_tos": ("unfair_tos", None),
    "goemotions": ("goemotions", "admiration"),
    "reuters": ("reuters", "acq"),
}
# Methods were chosen on these, and no published figure is from them.
DEVELOPMENT = {
    "goemotions, amusement": ("goemotions", "amusement"),
    "goemotions, annoyance": ("goemotions", "annoyance"),
    "reuters, money-fx": ("reuters", "money-fx"),
}
ENRICHED, IN_SERVICE = 0.2, 0.01


def task(suite: Path, name: str) -> Rows:
    """All the set's different texts, with one label."""
    source, label = (TASKS | DEVELOPMENT)[name]
    corpus = load(suite, source)
    assert corpus.test
    rows = corpus.train + corpus.test
    truth = (
        rows.targets.any(axis=1) if label is None else rows.targets[:, corpus.labels.index(label)]
    )
    return rows.with_flags(np.reshape(truth, (-1, 1))).take(
        np.unique(rows.keys, return_index=True)[1]
    )


def enriched(rows: Rows, count: int, seed: int) -> tuple[Rows, Rows]:
    """A training file with a fifth of positives, and all the other rows."""
    rng, truth, positives = np.random.default_rng(seed), rows.targets[:, 0], round(ENRICHED * count)
    sizes = ((truth, positives), (~truth, count - positives))
    drawn = np.concatenate(
        [rng.choice(np.flatnonzero(side), n, replace=False) for side, n in sizes]
    )
    return rows.take(rng.permutation(drawn)), rows.take(np.delete(np.arange(len(rows)), drawn))
