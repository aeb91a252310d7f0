"""Seeing when a pairwise loss has nothing to learn from."""

import re
import warnings
from typing import Any

import keras
from keras import ops

from tfwpl.metrics.base import LabelMetric
from tfwpl.pairwise.inputs import by_label
from tfwpl.pairwise.problem import Tensor
from tfwpl.pairwise.replicas import gather_rows

_WORRYING_SHARE = 0.2


@keras.saving.register_keras_serializable("tfwpl")
class PairlessBatches(LabelMetric):
    """The share of batches with no positive-negative pair, as a mean over the labels.

    A pairwise loss learns nothing from such a batch. If the share is not near 0, train on
    `tfwpl.balanced_batches`. Its `callback()` says so during `fit`. Labels that equal
    `ignore_class` are left out.

    >>> float(PairlessBatches()([0, 0, 0], [0.1, 0.2, 0.3]))
    1.0
    """

    def __init__(
        self,
        *,
        ignore_class: int | None = None,
        name: str = "pairless_batches",
        dtype: str | None = None,
    ) -> None:
        super().__init__(name, ignore_class)
        self.pairless = self.add_variable((), "zeros", name="pairless")
        self.batches = self.add_variable((), "zeros", name="batches")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        batch = self._read(y_true, y_pred, sample_weight)
        (leaning,), _ = gather_rows(by_label(batch.weighted(batch.targets - 0.5)))
        paired = ops.logical_and(ops.any(leaning > 0, axis=1), ops.any(leaning < 0, axis=1))
        self.pairless.assign_add(1.0 - ops.mean(ops.cast(paired, "float32")))
        self.batches.assign_add(1.0)

    def result(self) -> Tensor:
        return self._checked(self.pairless / self.batches)

    def callback(self) -> keras.callbacks.Callback:
        """A callback for `fit` that warns after an epoch in which many batches had no pair."""

        def check(epoch: int, logs: dict[str, float]) -> None:
            # Keras puts the output's name before a metric's, and numbers a name that repeats.
            ours = re.compile(rf"(.+_)?{re.escape(self.name)}(_\d+)?")
            keys = [key for key in logs if ours.fullmatch(key)]
            if not keys:
                warnings.warn(f"{self.name} is not among the compiled `metrics`.", stacklevel=1)
            for key in keys:
                of_validation = key.startswith("val_") and key[4:] in logs
                if logs[key] > _WORRYING_SHARE and not of_validation:
                    warnings.warn(
                        f"{key}: {logs[key]:.0%} of the training batches had no positive-negative "
                        "pair, and taught nothing. Train on `tfwpl.balanced_batches(x, y)`.",
                        stacklevel=1,
                    )

        return keras.callbacks.LambdaCallback(on_epoch_end=check)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "ignore_class": self.ignore_class}
