"""Seeing when a pairwise loss has nothing to learn from."""

import warnings
from typing import Any

import keras
from keras import ops

from tfwpl.pairwise.inputs import by_label, read_batch
from tfwpl.pairwise.problem import Tensor
from tfwpl.pairwise.replicas import gather_rows

_WORRYING_SHARE = 0.2


@keras.saving.register_keras_serializable("tfwpl")
class PairlessBatches(keras.metrics.Metric):
    """The share of batches with no positive-negative pair, as a mean over the labels.

    A pairwise loss learns nothing from such a batch. If the share is not near 0, train on
    `tfwpl.balanced_batches`. Its `callback()` says so during `fit`.

    >>> float(PairlessBatches()([0, 0, 0], [0.1, 0.2, 0.3]))
    1.0
    """

    def __init__(self, *, name: str = "pairless_batches", dtype: str | None = None) -> None:
        super().__init__(name=name, dtype="float32")
        self.pairless = self.add_variable((), "zeros", name="pairless")
        self.batches = self.add_variable((), "zeros", name="batches")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        batch = read_batch(y_true, y_pred, sample_weight)
        positive = batch.weights * batch.is_positive
        sides, _ = gather_rows(by_label(positive), by_label(batch.weights - positive))
        paired = ops.logical_and(*(ops.any(side > 0, axis=1) for side in sides))
        self.pairless.assign_add(1.0 - ops.mean(ops.cast(paired, "float32")) + batch.poison)
        self.batches.assign_add(1.0)

    def result(self) -> Tensor:
        return self.pairless / self.batches

    def callback(self) -> keras.callbacks.Callback:
        """A callback for `fit` that warns after an epoch in which many batches had no pair."""

        def check(epoch: int, logs: dict[str, float]) -> None:
            if logs[self.name] > _WORRYING_SHARE:
                warnings.warn(
                    f"{logs[self.name]:.0%} of the training batches had no positive-negative "
                    "pair, and taught nothing. Train on `tfwpl.balanced_batches(x, y)`.",
                    stacklevel=1,
                )

        return keras.callbacks.LambdaCallback(on_epoch_end=check)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}
