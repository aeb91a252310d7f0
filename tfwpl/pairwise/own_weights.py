"""The sample weight that each positive would have had if it had been a negative.

The ranking term must give a positive that weight among its negatives, or it biases probabilities.
"""

from keras import ops

from tfwpl.pairwise.inputs import Batch, by_label
from tfwpl.pairwise.problem import FAR, Tensor, row_sum, safe_inverse
from tfwpl.pairwise.replicas import gather_rows


def weights_as_negatives(batch: Batch) -> Tensor:
    """Those weights, all above zero, in the scores' shape.

    A weight within the range of the negatives' weights is kept. One outside it is assumed to be a
    class weight, and is replaced by the negatives' typical weight, sum(w²) / sum(w).
    """
    weights = ops.stop_gradient(by_label(batch.weights))
    (negatives,), _ = gather_rows(ops.where(by_label(batch.targets) < 0.5, weights, 0.0))
    heaviest = ops.max(negatives, 1, keepdims=True, initial=0.0)
    lightest = -ops.max(ops.where(negatives > 0, -negatives, -FAR), 1, keepdims=True, initial=-FAR)
    typical = row_sum(negatives * (negatives * safe_inverse(row_sum(negatives))))
    is_usual = ops.logical_and(weights >= lightest, weights <= heaviest)
    own = ops.where(ops.logical_or(is_usual, heaviest <= 0), weights, typical)
    return ops.reshape(ops.transpose(ops.where(own > 0, own, 1.0)), ops.shape(batch.scores))
