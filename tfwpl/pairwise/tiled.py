"""Any surrogate under any weighting, a few rows of the pair matrix at a time.

The rows of each label's rarer class are its *anchors*. A tile sets some anchors against the
whole batch, so memory is linear in the batch and the work is at most 2 x positives x negatives.
One pass finds the loss and a second finds the gradient.
"""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from tfwpl.pairwise.problem import Options, Problem, Tensor, row_sum, safe_inverse
from tfwpl.pairwise.surrogates import SURROGATES

_ANCHORS_A_TILE = 16


class _Tile(NamedTuple):
    anchors: Tensor  # Indices into the flattened (labels, rows).
    labels: Tensor
    margins: Tensor
    weights: Tensor  # The shares, before they are normalised.
    excess: Tensor  # Each pair's loss, less the reference pair's.


class _Tiling:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options = problem, options
        self.labels, self.rows = ops.shape(problem.scores)
        self.cells = self.labels * self.rows
        self.one_label = isinstance(self.labels, int) and self.labels == 1
        # Summing a tile by label touches every cell, so a tile must be worth that much.
        self.size = _ANCHORS_A_TILE * (1 + self.labels // _ANCHORS_A_TILE)

        positive, negative = problem.positive_weights, problem.negative_weights
        few_positives = row_sum(ops.sign(positive) - ops.sign(negative)) <= 0
        self.sign = ops.where(few_positives, 1.0, -1.0)
        self.anchor_weights = ops.where(few_positives, positive, negative)
        self.partner_weights = ops.where(few_positives, negative, positive)
        self.scores = problem.scores * self.sign

        is_anchor = ops.cast(ops.reshape(self.anchor_weights, (-1,)) > 0, "int32")
        self.count = ops.sum(is_anchor)
        self.anchors = ops.segment_sum(
            ops.arange(self.cells, dtype="int32") * is_anchor,
            ops.maximum(ops.cumsum(is_anchor) - 1, 0),
            self.cells + self.size,
        )

    def of_label(self, values: Tensor, labels: Tensor) -> Tensor:
        return values if self.one_label else ops.take(values, labels, axis=0)

    def by_label(self, values: Tensor, labels: Tensor) -> Tensor:
        if self.one_label:
            return ops.sum(values, axis=0, keepdims=True)
        return ops.segment_sum(values, labels, self.labels)

    def tile(self, start: Tensor) -> _Tile:
        places = start + ops.arange(self.size, dtype="int32")
        anchors = ops.take(self.anchors, places)
        labels = ops.cast(anchors // self.rows, "int32")

        nothing = ops.zeros_like(places, "float32")

        def of_anchor(values: Tensor) -> Tensor:
            # XLA loses the shape of a gather from an empty batch.
            return ops.reshape(ops.take(ops.reshape(values, (-1,)), anchors) + nothing, (-1, 1))

        problem, weighting = self.problem, self.options.weighting
        drop = SURROGATES[self.options.surrogate].drop
        reference = self.of_label(problem.reference_margin, labels)
        gaps = of_anchor(problem.distances) + self.of_label(problem.distances, labels)
        if weighting == "as_printed":
            # The reference is the easiest pair; going back from it would lose small margins.
            margins = of_anchor(self.scores) - self.of_label(self.scores, labels)
            # Scores are not shifted when the reference is: see `pairwise_loss`.
            margins = ops.where(reference < 0, reference - gaps, margins)
            excess = drop(margins, gaps)
            hardness = -excess
        else:
            margins = reference + gaps
            excess = -drop(reference, gaps)
            hardness = excess if weighting == "loss" else -gaps

        weights = ops.where(places[:, None] < self.count, of_anchor(self.anchor_weights), 0.0)
        weights = weights * self.of_label(self.partner_weights, labels)
        if self.options.rate:
            weights = weights * ops.exp(hardness * self.options.rate)
        return _Tile(anchors, labels, margins, weights, excess)

    def total(self, of_tile: Callable[[_Tile], Tensor], zeros: Tensor) -> Tensor:
        def add_tile(start: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
            added = ops.reshape(of_tile(self.tile(start)), ops.shape(zeros))
            return start + self.size, total + added

        first = ops.convert_to_tensor(0, "int32")
        return ops.while_loop(lambda start, _: start < self.count, add_tile, (first, zeros))[1]


def tiled_loss(problem: Problem, options: Options) -> tuple[Tensor, Tensor]:
    """Each label's loss, and its gradient with respect to the scores."""
    tiling, surrogate = _Tiling(problem, options), SURROGATES[options.surrogate]
    rate = 0.0 if options.detach_weights else options.rate

    def tile_sums(tile: _Tile) -> Tensor:
        terms = (
            tile.weights,
            tile.weights * surrogate.value(tile.margins),
            tile.weights * tile.excess,
        )
        return tiling.by_label(ops.concatenate([row_sum(t) for t in terms], axis=1), tile.labels)

    sums = tiling.total(tile_sums, ops.zeros((tiling.labels, 3), "float32"))
    scale = safe_inverse(sums[:, :1])
    loss, mean_excess = sums[:, 1:2] * scale, sums[:, 2:] * scale

    def tile_gradient(tile: _Tile) -> Tensor:
        slopes = tile.weights * surrogate.slope(tile.margins)
        if rate:
            # A share that grows moves the loss by that pair's distance from the mean.
            pull = rate * (tile.excess - tiling.of_label(mean_excess, tile.labels))
            if options.weighting == "margin":
                slopes = slopes - tile.weights * pull
            else:
                slopes = slopes * (1.0 + pull if options.weighting == "loss" else 1.0 - pull)
        on_anchors = ops.segment_sum(ops.sum(slopes, axis=1), tile.anchors, tiling.cells)
        return on_anchors - ops.reshape(tiling.by_label(slopes, tile.labels), (-1,))

    gradient = tiling.total(tile_gradient, ops.zeros_like(problem.scores))
    return loss, gradient * (scale * tiling.sign)
