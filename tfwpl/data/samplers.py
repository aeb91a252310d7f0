"""Which rows meet in which batch. Each sampler returns one epoch's batches of row numbers."""

import math

import numpy as np


def _chunks(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]


def _cycle(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of the rows, using every one before any is used again."""
    rounds = math.ceil(count / len(rows)) if count else 0
    return rng.permuted(np.tile(rows, (rounds, 1)), axis=1).ravel()[:count]


def shuffled_epoch(rows: int, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    return _chunks(rng.permutation(rows), batch_size)


def balanced_epoch(
    targets: np.ndarray, batch_size: int, min_positives: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Full batches with `min_positives` places reserved for the rare labels, in rotation.

    A label is rare if a shuffled batch holds fewer than `min_positives` of it on average. The
    other places cycle through the rows at large, so a common label keeps its share of them.
    """
    rows, steps = len(targets), math.ceil(len(targets) / batch_size)
    counts = targets.sum(axis=0)
    rare = np.flatnonzero((counts > 0) & (counts * batch_size < min_positives * rows))
    if not len(rare):
        # Even a common label can miss a shuffled batch, so deal its rows out evenly.
        order = _cycle(np.arange(rows), steps * batch_size, rng)
        by_rarity = targets[order][:, np.argsort(-counts, kind="stable")]
        dealt = order[np.lexsort(by_rarity.T)].reshape(batch_size, steps).T
        return list(rng.permuted(rng.permutation(dealt), axis=1))

    turns = _cycle(rare, steps * min_positives, rng)
    reserved = np.empty(len(turns), int)
    for label in rare:
        places = np.flatnonzero(turns == label)
        reserved[places] = _cycle(np.flatnonzero(targets[:, label]), len(places), rng)

    # One rare label has all it needs in its places. Several share theirs, and would be thinned
    # if they could not also turn up in the others.
    pool = np.flatnonzero(~targets[:, rare[0]]) if len(rare) == 1 else np.arange(rows)
    others = _cycle(pool, steps * (batch_size - min_positives), rng)
    batches = np.hstack([reserved.reshape(steps, -1), others.reshape(steps, -1)])
    return list(rng.permuted(batches, axis=1))


def recombined_epoch(
    is_positive: np.ndarray, batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Class recombination: the larger class once, and the smaller repeated to the same size."""
    smaller, larger = sorted((np.flatnonzero(is_positive), np.flatnonzero(~is_positive)), key=len)
    repeated = smaller[rng.permutation(len(larger)) % len(smaller)]
    return _chunks(rng.permutation(np.concatenate([larger, repeated])), batch_size)
