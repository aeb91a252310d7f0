"""Checks on tensor values that work eagerly, in graphs and under XLA."""

import math

import keras
from keras import ops

from tfwpl.pairwise.problem import Tensor


def is_traced(tensor: Tensor) -> bool:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return bool(tf.is_symbolic_tensor(tensor))
    if keras.backend.backend() == "jax":
        import jax

        return isinstance(tensor, jax.core.Tracer)
    return False


def require(bad: Tensor, values: Tensor, rule: str, name: str) -> Tensor:
    """Raise, naming a value where `bad` is true.

    Compiled code cannot raise, so this also returns a scalar to add to the result: NaN if
    anything is bad, and zero otherwise.
    """
    any_bad = ops.any(bad)
    message = f"{rule} Received in `{name}`:"
    if not is_traced(any_bad):
        if any_bad:
            first = ops.convert_to_numpy(values)[ops.convert_to_numpy(bad)][0]
            raise ValueError(f"{message} {first:g}")
        return 0.0

    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        def fail() -> Tensor:
            culprit = tf.reduce_max(tf.where(bad, values, -math.inf))
            with tf.control_dependencies(
                [tf.raw_ops.Assert(condition=False, data=[message, culprit])]
            ):
                return tf.identity(math.nan)

        return tf.stop_gradient(tf.cond(any_bad, fail, lambda: tf.constant(0.0)))
    return ops.where(any_bad, math.nan, 0.0)
