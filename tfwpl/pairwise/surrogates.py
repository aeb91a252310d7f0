"""A pair's loss as a function of its margin."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from keras import ops

from tfwpl.pairwise.problem import Tensor

# exp(30) is 1e13, which leaves room for an optimiser to square the gradient in float32.
LOWEST_EXPONENTIAL_MARGIN = -30.0


class Surrogate(NamedTuple):
    """`value(d)`, its `slope(d)`, and `drop(d, gap) = value(d) - value(d + gap)` for gap >= 0.

    `drop` avoids the subtraction: weights exponentiate it, and so magnify any lost digit.
    """

    value: Callable[[Tensor], Tensor]
    slope: Callable[[Tensor], Tensor]
    drop: Callable[[Tensor, Tensor], Tensor]
    # What a fast algorithm may assume. A surrogate that claims neither is summed pair by pair.
    is_exponential: bool = False
    hinge_power: Literal[1, 2] | None = None


def _exponential(margin: Tensor) -> Tensor:
    # Only pairs whose share is zero reach this clip; it keeps 0 * inf out of the sums.
    return ops.exp(ops.minimum(-margin, 10.0 - LOWEST_EXPONENTIAL_MARGIN))


def _hinge(margin: Tensor) -> Tensor:
    return ops.relu(1.0 - margin)


def _squared_hinge_drop(margin: Tensor, gap: Tensor) -> Tensor:
    step = ops.minimum(gap, _hinge(margin))
    return step * (2.0 * _hinge(margin) - step)


SURROGATES = {
    "exponential": Surrogate(
        _exponential,
        lambda d: -_exponential(d),
        lambda d, gap: -_exponential(d) * ops.expm1(-gap),
        is_exponential=True,
    ),
    "logistic": Surrogate(
        lambda d: ops.softplus(-d),
        lambda d: -ops.sigmoid(-d),
        lambda d, gap: ops.relu(ops.softplus(-d) - ops.softplus(-(d + gap))),
    ),
    "hinge": Surrogate(
        _hinge,
        lambda d: -ops.cast(d < 1.0, "float32"),
        lambda d, gap: ops.minimum(gap, _hinge(d)),
        hinge_power=1,
    ),
    "squared_hinge": Surrogate(
        lambda d: ops.square(_hinge(d)),
        lambda d: -2.0 * _hinge(d),
        _squared_hinge_drop,
        hinge_power=2,
    ),
}
