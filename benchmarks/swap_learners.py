"""One model under one loss, trained a given number of steps at a time."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from swap_tasks import Part, new_model

import tfwpl
from tfwpl.batches.samplers import balanced_epoch

BATCH = 256
LIBAUC = "LibAUC `APLoss`"


def _class_weighted(part: Part) -> keras.losses.Loss:
    return tfwpl.BiasedCrossEntropy(positive_weight=(1 - part.y).sum(axis=0) / part.y.sum(axis=0))


def _keras_loss(binary: str, categorical: str) -> Callable[[Part], keras.losses.Loss]:
    return lambda part: getattr(keras.losses, categorical if part.x.ndim > 2 else binary)()


KERAS_LOSSES: dict[str, Callable[[Part], keras.losses.Loss]] = {
    "cross-entropy": _keras_loss("BinaryCrossentropy", "CategoricalCrossentropy"),
    "`CalibratedWPLoss()`": lambda _: tfwpl.CalibratedWPLoss(),
    "focal": _keras_loss("BinaryFocalCrossentropy", "CategoricalFocalCrossentropy"),
    "class weights": _class_weighted,
    "`WPLoss()`": lambda _: tfwpl.WPLoss(),
    "`WPLoss(temperature=0.1)`": lambda _: tfwpl.WPLoss(temperature=0.1),
}


class KerasLearner:
    """Keras's own training step on shuffled batches, looped under XLA and compiled once."""

    def __init__(self, part: Part, loss: str) -> None:
        self._model = model = new_model(part, 0)
        model.compile(keras.optimizers.Adam(), KERAS_LOSSES[loss](part))
        model.optimizer.build(model.trainable_variables)

        @tf.function(jit_compile=part.x.ndim == 2)  # XLA's convolutions are slow on a CPU.
        def steps(x: tf.Tensor, y: tf.Tensor, plan: tf.Tensor, count: tf.Tensor) -> None:
            step = tf.constant(0)
            while step < count:  # Over a range, XLA would compile anew for each count.
                model.train_step((tf.gather(x, plan[step]), tf.gather(y, plan[step])))
                step += 1

        self._steps, self._predict = steps, tf.function(model)

    def start(self, part: Part, seed: int, rate: float) -> None:
        self._model.set_weights(new_model(part, seed).get_weights())
        for variable in self._model.optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        self._model.optimizer.learning_rate = rate
        self._part, self._rng = tuple(map(tf.constant, part)), np.random.default_rng(seed)
        self._queue = np.empty(0, int)

    def train(self, steps: int) -> None:
        for done in range(0, steps, 64):
            count = min(64, steps - done)
            while len(self._queue) < 64 * BATCH:
                self._queue = np.r_[self._queue, self._rng.permutation(len(self._part[0]))]
            plan = self._queue[: 64 * BATCH].reshape(64, BATCH)
            self._steps(*self._part, tf.constant(plan), tf.constant(count))
            self._queue = self._queue[count * BATCH :]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._predict(x).numpy()


class LibAUCLearner:
    """The same network and first weights in PyTorch, with LibAUC's loss and optimiser.

    That loss needs positives in every batch, so an eighth of the places are kept for them.
    """

    def start(self, part: Part, seed: int, rate: float) -> None:
        import torch
        from libauc.losses import APLoss, auc
        from libauc.optimizers import SOAP

        auc.sum = torch.sum  # Its check for positives, by Python's sum, is most of a step's time.
        weights = new_model(part, seed).get_weights()
        self._weights = [torch.tensor(each, requires_grad=True) for each in weights]
        self._x, self._y = map(torch.tensor, part)
        self._loss = APLoss(len(part.y))
        self._optimizer = SOAP(self._weights, lr=rate, verbose=False)
        self._targets, self._rng = part.y > 0, np.random.default_rng(seed)
        self._queue: list[np.ndarray] = []

    def _forward(self, x: Any) -> Any:
        for layer in range(0, len(self._weights), 2):
            x = (x.relu() if layer else x) @ self._weights[layer] + self._weights[layer + 1]
        return x.sigmoid()

    def train(self, steps: int) -> None:
        import torch

        for _ in range(steps):
            self._queue = self._queue or balanced_epoch(self._targets, BATCH, BATCH // 8, self._rng)
            rows = torch.tensor(self._queue.pop())
            self._optimizer.zero_grad()
            self._loss(self._forward(self._x[rows]), self._y[rows], rows).backward()
            self._optimizer.step()

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._forward(self._x.new_tensor(x)).detach().numpy()
