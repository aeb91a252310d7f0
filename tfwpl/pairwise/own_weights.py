"""The weight with which a positive stands among the negatives that it is ranked against.

Ranking keeps the probabilities true if that is the weight the row would have had as a negative.
"""

from keras import ops

from tfwpl.pairwise.inputs import Batch, by_label
from tfwpl.pairwise.problem import FAR, Tensor, row_sum, safe_inverse
from tfwpl.pairwise.replicas import gather_rows


def weights_as_negatives(batch: Batch) -> Tensor:
    """Above zero, in the scores' shape.

    A weight within the range of the negatives' belongs to the row. One outside it is taken for a
    class's weight, and gives way to the negatives' typical one: their mean, weighted by itself.
    """
    weights = ops.stop_gradient(by_label(batch.weights))
    (negatives,), _ = gather_rows(ops.where(by_label(batch.targets) < 0.5, weights, 0.0))
    heaviest = ops.max(negatives, 1, keepdims=True, initial=0.0)
    lightest = -ops.max(ops.where(negatives > 0, -negatives, -FAR), 1, keepdims=True, initial=-FAR)
    typical = row_sum(negatives * (negatives * safe_inverse(row_sum(negatives))))
    is_usual = ops.logical_and(weights >= lightest, weights <= heaviest)
    own = ops.where(ops.logical_or(is_usual, heaviest <= 0), weights, typical)
    return ops.reshape(ops.transpose(ops.where(own > 0, own, 1.0)), ops.shape(batch.scores))
