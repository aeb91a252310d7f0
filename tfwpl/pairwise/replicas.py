"""Seeing the whole batch from inside one `tf.distribute` replica."""

import keras

from tfwpl.pairwise.problem import Tensor


def count_replicas() -> int:
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return 1 if context is None else context.num_replicas_in_sync


def gather_rows(*tensors: Tensor) -> tuple[list[Tensor], int]:
    """Join `(labels, rows)` tensors across replicas, and count the replicas.

    Every replica then computes the same global loss and their gradients are summed, so the
    caller divides its loss by that count.
    """
    if (replicas := count_replicas()) == 1:
        return list(tensors), 1
    import tensorflow as tf

    # One collective, not one a tensor: workers must issue them in the same order.
    stacked = tf.transpose(tf.stack(tensors), [2, 0, 1])
    joined = tf.distribute.get_replica_context().all_gather(stacked, axis=0)
    joined = tf.ensure_shape(joined, [None, len(tensors), tensors[0].shape[0]])
    return tf.unstack(tf.transpose(joined, [1, 2, 0])), replicas


def sum_over_replicas(*tensors: Tensor) -> list[Tensor]:
    """Add up, across replicas, tensors that have one and the same shape."""
    if count_replicas() == 1:
        return list(tensors)
    import tensorflow as tf

    return tf.unstack(tf.distribute.get_replica_context().all_reduce("sum", tf.stack(tensors)))
