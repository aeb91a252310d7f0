"""Fixed, ordered bins that suit logits and probabilities alike.

Scores crowd towards 0 and 1, from inside as probabilities and from outside as logits. So bins
are spaced by the logarithm of a score's distance from the nearer of the two: finely over the
octaves where most scores lie, and coarsely over the rest of float32's range.
"""

from typing import NamedTuple

from keras import ops

from tfwpl.pairwise.problem import Tensor

_FINE_OCTAVES = (-10.0, 11.0)
_EXTRA_FINENESS = 24.0


class _Stretch(NamedTuple):
    """The scores on one side of 0 or of 1. The fields are log2 of their distance from it."""

    nearest: float
    farthest: float

    @property
    def fine(self) -> tuple[float, float]:
        return _FINE_OCTAVES[0], min(_FINE_OCTAVES[1], self.farthest)

    @property
    def length(self) -> float:
        return self.farthest - self.nearest + _EXTRA_FINENESS * (self.fine[1] - self.fine[0])

    def position(self, distance: Tensor) -> Tensor:
        octave = ops.log2(ops.clip(distance, 2.0**self.nearest, 2.0**self.farthest))
        return (
            octave - self.nearest + _EXTRA_FINENESS * (ops.clip(octave, *self.fine) - self.fine[0])
        )


_BELOW_0, _ABOVE_0 = _Stretch(-40.0, 40.0), _Stretch(-126.0, -1.0)
_BELOW_1, _ABOVE_1 = _Stretch(-25.0, -1.0), _Stretch(-24.0, 40.0)


def bin_of(scores: Tensor, bins: int) -> Tensor:
    at_0 = _BELOW_0.length
    at_1 = at_0 + _ABOVE_0.length + _BELOW_1.length
    around_0 = at_0 + _ABOVE_0.position(scores) - _BELOW_0.position(-scores)
    around_1 = at_1 + _ABOVE_1.position(scores - 1.0) - _BELOW_1.position(1.0 - scores)
    position = ops.where(scores < 0.5, around_0, around_1) * (bins / (at_1 + _ABOVE_1.length))
    return ops.clip(ops.cast(position, "int32"), 0, bins - 1)


class Rows(NamedTuple):
    """`(labels, rows)` tensors. A negative's weight is negated, and 0 marks an empty place."""

    scores: Tensor
    signed_weights: Tensor


def count_in_groups(signed_weights: Tensor, group: Tensor, groups: int) -> Tensor:
    """The weight of the negatives and of the positives, `(2, labels, groups)`."""
    labels = signed_weights.shape[0]
    side = ops.cast(signed_weights > 0, "int32")
    cells = (side * labels + ops.arange(labels, dtype="int32")[:, None]) * groups + group
    counts = ops.segment_sum(
        ops.reshape(ops.abs(signed_weights), (-1,)), ops.reshape(cells, (-1,)), 2 * labels * groups
    )
    return ops.reshape(counts, (2, labels, groups))


def count_in_bins(rows: Rows, bins: int) -> Tensor:
    """The weight of each class in each bin, with the bin of the highest scores first."""
    return count_in_groups(rows.signed_weights, bins - 1 - bin_of(rows.scores, bins), bins)
