"""The losses and batches that the speed and memory benchmarks share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

import tfwpl

SURROGATES = ("exponential", "logistic", "hinge", "squared_hinge")
WEIGHTINGS = ("margin", "loss", "as_printed", "uniform")


def our_loss(surrogate: str, weighting: str) -> Any:
    if weighting == "uniform":
        return tfwpl.AUCLoss(surrogate=surrogate)
    return tfwpl.WPLoss(surrogate=surrogate, weighting=weighting)


def batch(size: int, positives: float = 0.02) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.permutation(size) < max(size * positives, 2)
    return y.astype(np.float32)[:, None], (rng.normal(size=size) + y).astype(np.float32)[:, None]


def with_gradient(
    loss: Any, y: np.ndarray, scores: np.ndarray, xla: bool
) -> Callable[[], tuple[Any, Any]]:
    @tf.function(jit_compile=xla, autograph=False)
    def step(y: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(scores)
            value = loss(y, scores)
        return value, tape.gradient(value, scores)

    tensors = tf.constant(y), tf.constant(scores)

    def call() -> tuple[Any, Any]:
        value, gradient = step(*tensors)
        return value.numpy(), gradient

    return call
