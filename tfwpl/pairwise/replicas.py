"""Seeing the whole batch from inside one `tf.distribute` replica."""

import keras

from tfwpl.pairwise.problem import Tensor


def gather_rows(*tensors: Tensor) -> tuple[list[Tensor], int]:
    """Join `(labels, rows)` tensors across replicas, and count the replicas.

    Every replica then computes the same global loss and their gradients are summed, so the
    caller divides its loss by that count.
    """
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        context = tf.distribute.get_replica_context()
        if context is not None and context.num_replicas_in_sync > 1:
            # One collective, not one a tensor: workers must issue them in the same order.
            joined = context.all_gather(tf.transpose(tf.stack(tensors), [2, 0, 1]), axis=0)
            joined = tf.ensure_shape(joined, [None, len(tensors), tensors[0].shape[0]])
            return tf.unstack(tf.transpose(joined, [1, 2, 0])), context.num_replicas_in_sync
    return list(tensors), 1
