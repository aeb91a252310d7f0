"""Both hinges under margin or uniform weights, from one sort and running sums.

Move each positive down by the hinge's margin of 1. A pair then has a loss exactly when its
negative lies above its positive, and the loss is a power of the distance between them.
"""

from keras import ops

from tfwpl.pairwise.problem import Options, Problem, Tensor, factored_shares, row_sum

_BLOCK = 256


def _running_sum(values: Tensor) -> Tensor:
    """A cumulative sum in blocks: one long float32 run would lose three digits."""
    labels, rows = ops.shape(values)
    blocks = rows // _BLOCK + 1
    padded = ops.pad(values, [[0, 0], [0, _BLOCK]])[:, : blocks * _BLOCK]
    inside = ops.cumsum(ops.reshape(padded, (labels, blocks, _BLOCK)), axis=2)
    before = _shift(ops.cumsum(inside[:, :, -1], axis=1))
    return ops.reshape(inside + before[:, :, None], (labels, blocks * _BLOCK))[:, :rows]


def _shift(values: Tensor) -> Tensor:
    return ops.pad(values, [[0, 0], [1, 0]])[:, :-1]


def _sweep(
    positions: Tensor, own: Tensor, others: Tensor, power: int, rate: float
) -> tuple[Tensor, Tensor]:
    """The loss, and each `own` row's gradient from its pairs with the `others` sorted before it.

    The sums grow gap by gap, so all their terms are positive and nothing cancels.
    """
    gaps = ops.relu(positions - _shift(positions))
    mass = _running_sum(others)
    growth = _shift(mass) * gaps
    row_loss, row_slope = _running_sum(growth), mass
    if power == 2:
        row_slope = 2.0 * row_loss
        row_loss = _running_sum((_shift(row_slope) + growth) * gaps)
    loss = row_sum(own * row_loss)
    return loss, own * (row_slope + rate * (row_loss - loss))


def sorted_hinge_loss(problem: Problem, options: Options, power: int) -> tuple[Tensor, Tensor]:
    """Each label's loss, and its gradient with respect to the scores."""
    positive, negative = factored_shares(problem, options.rate)
    positions = ops.where(
        problem.is_positive,
        problem.distances + (problem.reference_margin - 1.0),
        -problem.distances,
    )
    # The hinge has no slope at its kink, so a positive goes after the negatives it ties with.
    nudge = ops.abs(positions) * 2.0**-23 + 1e-30
    order = ops.argsort(ops.where(problem.is_positive, positions + nudge, positions), axis=1)

    labels, rows = ops.shape(positions)
    flat_order = order + ops.arange(labels, dtype="int32")[:, None] * rows
    positions, positive, negative = (
        ops.take(ops.reshape(values, (-1,)), flat_order)
        for values in (positions, positive, negative)
    )

    rate = 0.0 if options.detach_weights else options.rate
    loss, down = _sweep(positions, negative, positive, power, rate)
    _, up = _sweep(
        -ops.flip(positions, 1), ops.flip(positive, 1), ops.flip(negative, 1), power, rate
    )
    gradient = ops.segment_sum(
        ops.reshape(down - ops.flip(up, 1), (-1,)), ops.reshape(flat_order, (-1,)), labels * rows
    )
    return loss, ops.reshape(gradient, (labels, rows))
