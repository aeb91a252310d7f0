"""Each label's highest scores, its *leaders*, which are kept exactly and not binned.

Average precision turns on the order of the first few rows, which coarse bins would tie.
"""

from keras import ops

from tfwpl.metrics.histogram import Rows, count_in_bins, count_in_groups
from tfwpl.pairwise.problem import FAR, Tensor


def promote(leaders: Rows, rows: Rows) -> tuple[Rows, Rows]:
    """The new leaders, highest first, and all the rows that are not among them."""
    labels, places = leaders.scores.shape
    scores, weights = (ops.concatenate(pair, axis=1) for pair in zip(leaders, rows, strict=True))
    scores = ops.where(ops.equal(weights, 0), -2 * FAR, ops.clip(scores, -FAR, FAR))
    highest, columns = ops.top_k(scores, places)
    width = ops.shape(scores)[1]
    cells = ops.cast(columns, "int32") + ops.arange(labels, dtype="int32")[:, None] * width
    kept = ops.take(ops.reshape(weights, (-1,)), cells)
    taken = ops.segment_sum(ops.reshape(kept, (-1,)), ops.reshape(cells, (-1,)), labels * width)
    return Rows(highest, kept), Rows(scores, weights - ops.reshape(taken, (labels, width)))


def lead_counts(leaders: Rows, counts: Tensor) -> Tensor:
    """Put the leaders in front of the bins' `counts`, as one more bin for each distinct score."""
    scores, weights = leaders
    # The lowest score may tie with rows in the bins, so it joins them.
    is_lowest = ops.equal(scores, scores[:, -1:])
    counts += count_in_bins(Rows(scores, ops.where(is_lowest, weights, 0.0)), counts.shape[2])
    falls = ops.cast(scores[:, 1:] < scores[:, :-1], "int32")
    group = ops.pad(ops.cast(ops.cumsum(falls, axis=1), "int32"), [[0, 0], [1, 0]])
    exact = count_in_groups(ops.where(is_lowest, 0.0, weights), group, scores.shape[1])
    return ops.concatenate([exact, counts], axis=2)
