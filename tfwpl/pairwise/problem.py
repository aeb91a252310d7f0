"""What every pairwise algorithm starts from."""

from typing import Any, NamedTuple

from keras import ops

Tensor = Any  # A tensor of whichever backend Keras runs on.

FAR = 1e37  # Beyond any score, yet two of them can be subtracted in float32.


class Options(NamedTuple):
    surrogate: str
    weighting: str  # "uniform", "margin", "loss" or "as_printed"
    temperature: float
    detach_weights: bool

    @property
    def rate(self) -> float:
        """How strongly harder pairs are favoured: a share is proportional to exp(rate * h)."""
        return 0.0 if self.weighting == "uniform" else 1.0 / self.temperature


class Problem(NamedTuple):
    """One-vs-rest problems, one a label.

    Tensors are `(labels, rows)`, or `(labels, 1)` for figures of a whole label. The pair with
    the largest share is the *reference*. Each row holds its distance from its side of that pair,
    so a margin is `reference_margin` plus or minus two distances. Working in distances keeps
    every exponent at or below zero and makes a common offset of the scores cancel exactly.
    """

    scores: Tensor
    positive_weights: Tensor  # Zero on negatives and on masked rows.
    negative_weights: Tensor
    is_positive: Tensor
    distances: Tensor
    reference_margin: Tensor
    has_pairs: Tensor


def row_sum(values: Tensor) -> Tensor:
    return ops.sum(values, axis=1, keepdims=True)


def safe_inverse(total: Tensor) -> Tensor:
    return 1.0 / ops.where(total > 0, total, 1.0)


@ops.custom_gradient
def attach_slopes(x: Tensor, values: Tensor, slopes: Tensor) -> Any:
    """Return `values`, and tell autodiff that their elementwise derivative by `x` is `slopes`."""

    def gradient(*arguments: Tensor, upstream: Tensor = None) -> tuple[Tensor, None, None]:
        # PyTorch passes the inputs again, and names the upstream gradient.
        return (arguments[0] if upstream is None else upstream) * slopes, None, None

    return values, gradient


def build_problem(
    scores: Tensor, positive_weights: Tensor, negative_weights: Tensor, options: Options
) -> Problem:
    is_positive, is_negative = positive_weights > 0, negative_weights > 0
    easiest_first = options.weighting == "as_printed"
    hardness = -scores if easiest_first else scores
    low = -ops.max(ops.where(is_positive, -hardness, -FAR), 1, keepdims=True, initial=-FAR)
    high = ops.max(ops.where(is_negative, hardness, -FAR), 1, keepdims=True, initial=-FAR)
    has_pairs = ops.logical_and(low < FAR, high > -FAR)
    distances = ops.relu(ops.where(is_positive, hardness - low, high - hardness))
    margin = ops.where(has_pairs, high - low if easiest_first else low - high, 0.0)
    return Problem(
        scores, positive_weights, negative_weights, is_positive, distances, margin, has_pairs
    )


def factored_shares(problem: Problem, rate: float) -> tuple[Tensor, Tensor]:
    """Row factors whose products are the pairs' shares, under margin or uniform weights."""
    positive, negative = problem.positive_weights, problem.negative_weights
    if rate:
        decay = ops.exp(problem.distances * -rate)
        positive, negative = positive * decay, negative * decay
    return positive * safe_inverse(row_sum(positive)), negative * safe_inverse(row_sum(negative))
