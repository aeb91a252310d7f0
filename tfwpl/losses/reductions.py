"""From a loss for each score to the value that Keras expects."""

from keras import ops

from tfwpl.pairwise.inputs import Batch
from tfwpl.pairwise.problem import Tensor, safe_inverse
from tfwpl.pairwise.replicas import count_replicas, sum_over_replicas

MEAN = "sum_over_batch_size"
MEANS = (MEAN, "mean", "mean_with_sample_weight")
REDUCTIONS = (*MEANS, "sum", "none", None)


def reduce_cells(losses: Tensor, batch: Batch, reduction: str | None) -> Tensor:
    """Weigh `losses`, which have the scores' shape, and reduce them. A mean spans the replicas."""
    losses = batch.weighted(losses)
    if reduction not in MEANS:
        by_row = ops.mean(losses, axis=-1)
        return (ops.sum(by_row) if reduction == "sum" else by_row) + batch.nan_if_bad
    counted = batch.weights if reduction == "mean_with_sample_weight" else batch.mask
    count = ops.cast(ops.size(losses), "float32") if counted is None else ops.sum(counted)
    total, count = sum_over_replicas(ops.sum(losses), count)
    return total * safe_inverse(count * count_replicas()) + batch.nan_if_bad
