"""The Keras plumbing that tfwpl's losses share."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Self

import keras

from tfwpl.errors import checked_ignore_class
from tfwpl.pairwise.problem import Tensor

_register = keras.saving.register_keras_serializable("tfwpl")


class _ScopeReader(keras.Layer):
    def build(self, input_shape: Any) -> None:
        """Building a layer records the open Keras name scopes in its `path`."""


def _innermost_scope() -> str:
    reader = _ScopeReader(name="reader")
    reader.build(None)
    return ["", *reader.path.split("/")][-2]


if keras.backend.backend() == "torch":
    import torch

    # `torch.compile` cannot trace the making of a layer.
    _innermost_scope = torch.compiler.disable(_innermost_scope)


def _check_not_wrapped(name: str, options: dict[str, Any], may_be_partial: bool = False) -> None:
    """Warn or raise if a loss that got no weights runs inside another loss, which may have some.

    Keras runs each loss in a name scope of that loss's name, and all of them in "compile_loss".
    """
    wrapper = _innermost_scope()
    if wrapper in ("", "compile_loss") or options.get("reduction", "mean") in ("none", None):
        return
    message = (
        f"`{name}` gets no weights inside `{wrapper}`, and may get no mask, so any that you give "
        "only scale it. Compile with a class such as `tfwpl.WPLoss(...)`. For a sum of losses, "
        "subclass `keras.losses.Loss` and pass `sample_weight` on in `__call__`."
    )
    if may_be_partial and wrapper == "partial":
        raise ValueError(message)  # The class takes the same options, and is always right.
    warnings.warn(message, stacklevel=3)


@_register
class LossFunction(keras.losses.Loss):
    """A loss function that is also a `Loss`, so that `compile` passes it the sample weights.

    With a plain function, Keras would multiply the whole batch's value by each weight.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__(name=function.__name__, dtype="float32")
        self.function = function
        functools.update_wrapper(self, function)

    def __call__(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None, **options: Any
    ) -> Tensor:
        if sample_weight is None:
            _check_not_wrapped(self.name, options, may_be_partial=bool(options))
        return self.function(y_true, y_pred, sample_weight, **options)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return keras.saving.get_registered_object(f"tfwpl>{config['name']}")

    def __reduce__(self) -> str:
        return self.name  # Pickled and copied by name, as a function is.


def loss_function(function: Callable[..., Tensor]) -> LossFunction:
    return _register(LossFunction(function))


class BatchLoss(keras.losses.Loss):
    """A serialisable wrapper around `function(y_true, y_pred, sample_weight, **options)`.

    Keras's own `__call__` applies weights and masks after `call`, too late to keep a row out of
    the pairs. The options are attributes. Sums are always in float32; `dtype` is the result's.
    """

    def __init__(self, function: LossFunction, name: str, dtype: Any, **options: Any) -> None:
        super().__init__(name=name, dtype=dtype or "float32")
        options["ignore_class"] = checked_ignore_class(options["ignore_class"])
        self._function = function
        self._option_names = tuple(options)
        for option, value in options.items():
            setattr(self, option, value)

    def _options(self) -> dict[str, Any]:
        return {option: getattr(self, option) for option in self._option_names}

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        if sample_weight is None:
            _check_not_wrapped(self.name, self._options())
        with keras.name_scope(self.name):
            loss = self._function.function(y_true, y_pred, sample_weight, **self._options())
            return keras.ops.cast(loss, self.dtype)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype, **self._options()}
