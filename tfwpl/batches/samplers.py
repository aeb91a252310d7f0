"""Which rows meet in which batch. Each sampler returns one epoch's batches of row numbers."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse


def _chunks(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]


def _cycle(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of the rows, using every one before any is used again."""
    rounds = math.ceil(count / len(rows)) if count else 0
    return rng.permuted(np.tile(rows, (rounds, 1)), axis=1).ravel()[:count]


def shuffled_epoch(rows: int, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    return _chunks(rng.permutation(rows), batch_size)


def rare_labels(counts: np.ndarray, rows: int, batch_size: int, min_positives: int) -> np.ndarray:
    """The labels of which a shuffled batch holds fewer than `min_positives` on average."""
    return np.flatnonzero((counts > 0) & (counts * batch_size < min_positives * rows))


def reserved_rows(
    members: Sequence[np.ndarray], outputs: np.ndarray, places: int, rng: np.random.Generator
) -> np.ndarray:
    """Fill `places` with the outputs in rotation, an output's with its labels, and a label's with
    its `members`. `outputs` has each label's output.
    """
    turns = np.empty(places, int)
    for place, output in enumerate(distinct := np.unique(outputs)):
        its_places = np.arange(place, places, len(distinct))
        turns[its_places] = _cycle(np.flatnonzero(outputs == output), len(its_places), rng)
    reserved = np.empty(places, int)
    for label, rows in enumerate(members):
        its_places = np.flatnonzero(turns == label)
        reserved[its_places] = _cycle(rows, len(its_places), rng)
    return reserved


def balanced_epoch(
    targets: np.ndarray | sparse.sparray,
    batch_size: int,
    min_positives: int,
    rng: np.random.Generator,
    outputs: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Full batches with `min_positives` places reserved for the rare labels, in rotation.

    The other places cycle through the rows at large, so a common label keeps its share of them.
    """
    columns = sparse.csc_array(targets)
    rows, counts = columns.shape[0], np.diff(columns.indptr)
    steps = math.ceil(rows / batch_size)
    rare = rare_labels(counts, rows, batch_size, min_positives)
    if not len(rare):
        # Even a common label can miss a shuffled batch, so deal its rows out evenly.
        order = _cycle(np.arange(rows), steps * batch_size, rng)
        by_rarity = np.argsort(-counts, kind="stable")[: max(np.count_nonzero(counts), 1)]
        keys = columns[:, by_rarity].toarray()[order]
        dealt = order[np.lexsort(keys.T)].reshape(batch_size, steps).T
        return list(rng.permuted(rng.permutation(dealt), axis=1))

    members = [columns.indices[slice(*columns.indptr[label : label + 2])] for label in rare]
    outputs = np.zeros(len(counts)) if outputs is None else outputs
    reserved = reserved_rows(members, outputs[rare], steps * min_positives, rng)

    # One rare label has all it needs in its places. Several share theirs, and would be thinned
    # if they could not also turn up in the others.
    pool = np.delete(np.arange(rows), members[0] if len(rare) == 1 else [])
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


# A sampler is called with the targets, the batch size, the reserved places and a generator.
Sampler = Callable[[sparse.csr_array, int, int, np.random.Generator], list[np.ndarray]]
SAMPLERS: dict[str, Sampler] = {
    "balanced": balanced_epoch,
    "shuffled": lambda targets, size, _, rng: shuffled_epoch(targets.shape[0], size, rng),
    "recombination": lambda targets, size, _, rng: recombined_epoch(
        targets.toarray()[:, 0], size, rng
    ),
}
