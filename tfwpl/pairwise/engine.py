"""Choosing the algorithm, and handing its gradient to the backend's autodiff."""

from keras import ops

from tfwpl.pairwise.factored import factored_loss
from tfwpl.pairwise.problem import Options, Problem, Tensor, build_problem, safe_inverse
from tfwpl.pairwise.sorted_hinge import sorted_hinge_loss
from tfwpl.pairwise.surrogates import LOWEST_EXPONENTIAL_MARGIN, SURROGATES
from tfwpl.pairwise.tiled import tiled_loss

WEIGHTINGS = ("margin", "loss", "as_printed")


def _solve(problem: Problem, options: Options) -> tuple[Tensor, Tensor]:
    surrogate = SURROGATES[options.surrogate]
    if options.weighting in ("margin", "uniform"):
        if surrogate.is_exponential:
            return factored_loss(problem, options)
        if surrogate.hinge_power:
            return sorted_hinge_loss(problem, options, surrogate.hinge_power)
    return tiled_loss(problem, options)


def pairwise_loss(
    scores: Tensor,
    positive_weights: Tensor,
    negative_weights: Tensor,
    options: Options,
    gradient_limit: float | None = None,
) -> Tensor:
    """The mean loss over the labels that have a pair. Inputs are float32 `(labels, rows)`.

    Each algorithm works out its own gradient, so autodiff records nothing of the size of the
    pair matrix. The result is differentiable once, with respect to the scores. A score that is
    not finite makes it NaN.
    """
    fixed = ops.stop_gradient(scores)
    problem = build_problem(
        fixed, ops.stop_gradient(positive_weights), ops.stop_gradient(negative_weights), options
    )

    # Where exp(-margin) would overflow, raise all margins by the same amount. The gradient keeps
    # its direction, and the value grows linearly from there.
    lift: Tensor = 0.0
    if SURROGATES[options.surrogate].is_exponential:
        lifted = ops.maximum(problem.reference_margin, LOWEST_EXPONENTIAL_MARGIN)
        lift = lifted - problem.reference_margin
        problem = problem._replace(reference_margin=lifted)

    losses, gradient = _solve(problem, options)
    paired = ops.cast(problem.has_pairs, "float32")
    label_shares = paired * safe_inverse(ops.sum(paired))
    value = ops.sum(losses * (1.0 + lift) * label_shares)
    gradient = gradient * label_shares
    if gradient_limit is not None:
        gradient *= gradient_limit / ops.max(ops.abs(gradient), initial=gradient_limit)
    return ops.stop_gradient(value) + ops.sum(ops.stop_gradient(gradient) * (scores - fixed))
