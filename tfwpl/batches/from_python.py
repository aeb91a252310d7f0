"""Feeding tf.data from Python."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf


def from_python(
    make: Callable[[int], Sequence[np.ndarray]], count: int, *specs: tf.TensorSpec
) -> tf.data.Dataset:
    """`make(0)`, `make(1)` and so on, called anew on each pass.

    Not `Dataset.from_generator`: that makes glibc map every block over 128 kB afresh for the rest
    of the process, and the page faults nearly double the time of a training step.
    """

    def element(index: tf.Tensor) -> tuple[tf.Tensor, ...]:
        arrays = tf.numpy_function(make, [index], [spec.dtype for spec in specs])
        return tuple(
            tf.ensure_shape(array, spec.shape)
            for array, spec in zip(tf.nest.flatten(arrays), specs, strict=True)
        )

    return tf.data.Dataset.range(count).map(tf.autograph.experimental.do_not_convert(element))
