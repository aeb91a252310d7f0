"""The exponential surrogate under margin or uniform weights, in linear time.

Both a pair's loss and its share are a factor of the positive times a factor of the negative,
so the sum over pairs is a product of two sums over rows.
"""

from keras import ops

from tfwpl.pairwise.problem import Options, Problem, Tensor, factored_shares, row_sum


def factored_loss(problem: Problem, options: Options) -> tuple[Tensor, Tensor]:
    """Each label's loss, and its gradient with respect to the scores."""
    positive, negative = factored_shares(problem, options.rate)
    decay = ops.exp(-problem.distances)
    positive_mean, negative_mean = row_sum(positive * decay), row_sum(negative * decay)
    worst = ops.exp(-problem.reference_margin)

    rate = 0.0 if options.detach_weights else options.rate

    def push(shares: Tensor, own_mean: Tensor, other_mean: Tensor) -> Tensor:
        excess = decay + rate * (decay - own_mean) if rate else decay
        return shares * excess * (worst * other_mean)

    gradient = push(negative, negative_mean, positive_mean)
    gradient -= push(positive, positive_mean, negative_mean)
    return worst * positive_mean * negative_mean, gradient
