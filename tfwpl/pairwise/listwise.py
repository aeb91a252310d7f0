"""Cross-entropy, plus each positive against all the negatives of its batch, in linear time.

Of one positive and a set of negatives, the chance that row i is the positive is the softmax of the
true log-odds. So this ranking term, like cross-entropy, is lowest at the true probabilities.
"""

from keras import ops

from tfwpl.pairwise.inputs import Batch
from tfwpl.pairwise.own_weights import weights_as_negatives
from tfwpl.pairwise.problem import Tensor, attach_slopes, safe_inverse
from tfwpl.pairwise.replicas import sum_over_replicas

_SHRINKAGE = 1e-4
_RARE_SHARE = 1 / 30  # With fewer positives than this, shrinkage fades so as not to outweigh them.
_LARGEST_LOG_ODDS = 30.0  # Keeps sums of odds finite. Beyond it, the gradient is held constant.


def _with_slopes(
    z: Tensor, y: Tensor, weights: Tensor | None, own: Tensor | None, ranking_weight: float
) -> tuple[Tensor, Tensor]:
    """Each score's loss, and the weighted total's derivative by that score, over its weight."""

    def over_rows(*tensors: Tensor) -> list[Tensor]:
        weighted = tensors if weights is None else (each * weights for each in tensors)
        return sum_over_replicas(*(ops.sum(each, axis=0) for each in weighted))

    bounded = ops.clip(z, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
    odds = ops.exp(bounded)
    total_odds, excess = 1.0 + odds, (1.0 - y) * odds - y
    losses = ops.log(total_odds) + ops.relu(z - _LARGEST_LOG_ODDS) - y * z
    slopes = excess / total_odds
    if not ranking_weight:
        return losses, slopes

    # A soft label is a mixture of the model's own probability and one hard label. Only that hard
    # part is ranked, so a row whose probability equals its label is left alone.
    negative_odds = ops.relu(excess)
    positive = negative_odds - excess
    rivals, positives, rows = over_rows(negative_odds, positive, ops.ones_like(z))
    shrinkage = _SHRINKAGE * ops.minimum(positives * safe_inverse(rows) / _RARE_SHARE, 1.0)
    if own is not None:  # Otherwise scaling all the weights would shift the log-odds.
        rivals = rivals / own
    shrunk, field = shrinkage * bounded, rivals + odds
    losses += ranking_weight * positive * (ops.log(field) - bounded) + shrunk * bounded
    pull = positive / field
    (push,) = over_rows(pull if own is None else pull / own)
    slopes += negative_odds * (ranking_weight * push) - pull * (ranking_weight * rivals)
    return losses, slopes + 2.0 * shrunk


def calibrated_losses(log_odds: Tensor, batch: Batch, ranking_weight: float) -> Tensor:
    """Each score's unweighted loss. Its gradient includes that score's effect on other rows."""
    labels = log_odds.shape[-1]
    # XLA on a CPU is three times slower on a column than on a vector.
    shape = (-1,) if labels == 1 else (-1, labels or ops.shape(log_odds)[-1])
    is_weighted = ranking_weight and batch.weights is not None
    own = weights_as_negatives(batch) if is_weighted else None
    z, y, weights, own = (
        None if each is None else ops.reshape(ops.stop_gradient(each), shape)
        for each in (log_odds, batch.targets, batch.weights, own)
    )
    losses, slopes = _with_slopes(z, y, weights, own, ranking_weight)
    return ops.reshape(
        attach_slopes(ops.reshape(log_odds, shape), losses, slopes), ops.shape(log_odds)
    )
