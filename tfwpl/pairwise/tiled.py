"""Any surrogate under any weighting, a few rows of the pair matrix at a time.

The rows of each label's rarer class are its *anchors*. A tile sets some anchors against the
whole batch, so memory is linear in the batch and the work is at most 2 x positives x negatives.
The same pass gathers what the gradient needs.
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
        # One more row, of weight zero: XLA cannot gather from an empty batch.
        fields = ("scores", "positive_weights", "negative_weights", "distances")
        padded = {name: ops.pad(getattr(problem, name), [[0, 0], [0, 1]]) for name in fields}
        self.problem = problem = problem._replace(**padded)
        self.options = options
        self.labels, self.rows = ops.shape(problem.scores)
        self.cells = self.labels * self.rows
        self.one_label = isinstance(self.labels, int) and self.labels == 1
        # Each tile costs a pass over every label's rows, so more labels call for larger tiles.
        self.size = _ANCHORS_A_TILE * (1 + self.labels // _ANCHORS_A_TILE)

        positive, negative = problem.positive_weights, problem.negative_weights
        few_positives = row_sum(ops.sign(positive) - ops.sign(negative)) <= 0
        self.anchor_weights = ops.where(few_positives, positive, negative)
        self.partner_weights = ops.where(few_positives, negative, positive)
        self.scores = problem.scores * ops.where(few_positives, 1.0, -1.0)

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

        def of_anchor(values: Tensor) -> Tensor:
            return ops.take(ops.reshape(values, (-1,)), anchors)[:, None]

        problem, weighting = self.problem, self.options.weighting
        drop = SURROGATES[self.options.surrogate].drop
        reference = self.of_label(problem.reference_margin, labels)
        gaps = of_anchor(problem.distances) + self.of_label(problem.distances, labels)
        if weighting == "as_printed":
            # Here the reference is the easiest pair, and subtracting from it loses small margins.
            margins = of_anchor(self.scores) - self.of_label(self.scores, labels)
            # `pairwise_loss` may have raised a negative reference, which the scores do not show.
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

    def sum_by_row(self, terms: Callable[[_Tile], list[Tensor]], count: int) -> list[Tensor]:
        """For each of the `count` terms, every row's sum over its pairs."""

        def add_tile(start: Tensor, *totals: Tensor) -> tuple[Tensor, ...]:
            tile, added = self.tile(start), []
            for total, term in zip(totals, terms(tile), strict=True):
                on_anchors = ops.segment_sum(ops.sum(term, axis=1), tile.anchors, self.cells)
                on_partners = ops.reshape(self.by_label(term, tile.labels), (-1,))
                added.append(total + ops.reshape(on_anchors + on_partners, ops.shape(total)))
            return start + self.size, *added

        first = ops.convert_to_tensor(0, "int32"), *[ops.zeros_like(self.problem.scores)] * count
        _, *totals = ops.while_loop(lambda start, *_: start < self.count, add_tile, first)
        return [total[:, :-1] for total in totals]


def tiled_loss(problem: Problem, options: Options) -> tuple[Tensor, Tensor]:
    """Each label's loss, and its gradient with respect to the scores."""
    surrogate = SURROGATES[options.surrogate]
    rate = 0.0 if options.detach_weights else options.rate
    by_margin = options.weighting == "margin"

    def terms(tile: _Tile) -> list[Tensor]:
        slopes = tile.weights * surrogate.slope(tile.margins)
        needed = [tile.weights, tile.weights * surrogate.value(tile.margins), slopes]
        if rate:
            needed.append(tile.weights * tile.excess)
        return [*needed, slopes * tile.excess] if rate and not by_margin else needed

    count = 3 if not rate else 4 if by_margin else 5
    weights, losses, slopes, *excesses = _Tiling(problem, options).sum_by_row(terms, count)
    scale = safe_inverse(row_sum(weights))  # These sums meet each pair twice, once from each end.
    if rate:
        # The shares' gradient: raising a pair's share adds its loss less the mean loss.
        mean = row_sum(excesses[0]) * scale
        pull = rate * (excesses[-1] - mean * (weights if by_margin else slopes))
        slopes = slopes + pull if options.weighting == "loss" else slopes - pull
    return row_sum(losses) * scale, ops.where(problem.is_positive, slopes, -slopes) * (2.0 * scale)
