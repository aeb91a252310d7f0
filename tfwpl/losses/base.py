"""The Keras plumbing that tfwpl's losses share."""

from collections.abc import Callable
from typing import Any

import keras

from tfwpl.pairwise.problem import Tensor


class BatchLoss(keras.losses.Loss):
    """A serialisable wrapper around `function(y_true, y_pred, sample_weight, **options)`.

    Keras's own `__call__` applies weights and masks after `call`, too late to keep a row out of
    the pairs. The options are attributes, and the sums are always in float32.
    """

    def __init__(self, function: Callable[..., Tensor], name: str, **options: Any) -> None:
        super().__init__(name=name, dtype="float32")
        self._function = function
        self._option_names = tuple(options)
        for option, value in options.items():
            setattr(self, option, value)

    def _options(self) -> dict[str, Any]:
        return {option: getattr(self, option) for option in self._option_names}

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        with keras.name_scope(self.name):
            return self._function(y_true, y_pred, sample_weight, **self._options())

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **self._options()}
