"""Finding the layer whose logits a model's output is made of.

The model is run, not inspected, so subclassed and nested models are no special case.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import special

from tfwpl.arrays import to_numpy
from tfwpl.keras_outputs import named_outputs, nested_layers

LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda logits: logits,
    "sigmoid": special.expit,
    "softmax": lambda logits: special.softmax(logits, axis=-1),
}
_AFFINE = (keras.layers.Dense, keras.layers.Conv1D, keras.layers.Conv2D, keras.layers.Conv3D)


class Fold(NamedTuple):
    """A layer's weights before and after a calibration was folded into them."""

    layer: keras.Layer
    before: list[np.ndarray]
    after: list[np.ndarray]

    def undo(self) -> bool:
        """Restore the earlier weights, unless something else has changed the layer since."""
        unchanged = all(map(np.array_equal, self.layer.get_weights(), self.after))
        if unchanged:
            self.layer.set_weights(self.before)
        return unchanged


class Head(NamedTuple):
    layer: keras.Layer
    link: str  # The key in LINKS of the function that turns the layer's logits into the output.

    def fold(self, slopes: np.ndarray, shifts: np.ndarray) -> Fold:
        """Make the layer give `slopes * logits + shifts`."""
        kernel, bias, before = self.layer.kernel, self.layer.bias, self.layer.get_weights()
        kernel.assign(to_numpy(kernel) * slopes)
        bias.assign(to_numpy(bias) * slopes + shifts)
        return Fold(self.layer, before, self.layer.get_weights())


def call_with_logits(
    model: keras.Model, x: Any, layers: Sequence[keras.Layer]
) -> tuple[dict[str, Any], list[np.ndarray | None]]:
    """The named outputs, and what each of `layers` had before its activation."""
    activations = [layer.activation for layer in layers]
    seen: list[list[Any]] = [[] for _ in layers]

    def recording(calls: list[Any], activation: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def record(logits: Any) -> Any:
            calls.append(logits)
            return activation(logits)

        return record

    try:
        for layer, calls, activation in zip(layers, seen, activations, strict=True):
            layer.activation = recording(calls, activation)
        outputs = named_outputs(model, model(x, training=False))
    finally:
        for layer, activation in zip(layers, activations, strict=True):
            layer.activation = activation

    def joined(calls: list[Any]) -> np.ndarray | None:
        if len({tuple(call.shape) for call in calls}) != 1:
            return None
        # TimeDistributed calls its layer once a step.
        return np.stack(list(map(to_numpy, calls)), axis=1).astype(np.float64)

    return outputs, list(map(joined, seen))


def _links(logits: np.ndarray | None, output: Any) -> set[str]:
    """The links that turn these logits into this output."""
    output = to_numpy(output)
    if logits is None or logits.size != output.size:
        return set()
    if logits.shape[-1] not in (1, output.shape[-1]):
        return set()
    # Rows with a NaN feature say nothing about the head.
    scored = np.isfinite(logits).all(axis=-1)
    if not scored.any():
        return set()
    logits, output = logits[scored], output.reshape(logits.shape)[scored]
    return {
        name
        for name, link in LINKS.items()
        if np.allclose(link(logits).ravel(), output.ravel(), rtol=0.01, atol=0.004)
        and (name != "softmax" or logits.shape[-1] > 1)
    }


@contextlib.contextmanager
def _assigned(changes: Sequence[tuple[keras.Variable, np.ndarray]]) -> Iterator[None]:
    before = [(variable, to_numpy(variable).copy()) for variable, _ in changes]
    try:
        for variable, value in changes:
            variable.assign(value)
        yield
    finally:
        for variable, value in before:
            variable.assign(value)


def _is_foldable(layer: keras.Layer) -> bool:
    return (
        isinstance(layer, _AFFINE)
        and layer.built
        and getattr(layer, "data_format", "channels_last") == "channels_last"
        and layer.dtype_policy.quantization_mode is None
        and isinstance(layer.kernel, keras.Variable)
        and layer.bias is not None
    )


def _probe(model: keras.Model, x: Any, output: str, layer: keras.Layer, size: float) -> set[str]:
    """The links that still give the output when the layer is forced to logits of this size."""
    # Nudge the other weights: a later BatchNormalization, say, does nothing until it is trained.
    moved = [
        (weight, to_numpy(weight) + 0.25)
        for weight in model.weights
        if len(weight.shape) < 2 and "float" in weight.dtype and weight is not layer.bias
    ]
    logits = size * np.cos(np.arange(layer.bias.shape[0]))
    with _assigned(moved):
        before, _ = call_with_logits(model, x, [])
        with _assigned([(layer.kernel, np.zeros(layer.kernel.shape)), (layer.bias, logits)]):
            outputs, (probed,) = call_with_logits(model, x, [layer])
    links = _links(probed, outputs.pop(output))
    return set() if any(_differ(value, before[name]) for name, value in outputs.items()) else links


def find_head(model: keras.Model, x: Any, output: str) -> Head | None:
    """The layer whose logits give `output` through one of LINKS, and affect no other output."""
    model(x, training=False)  # It may not be built yet.
    layers = list(filter(_is_foldable, nested_layers(model)))
    outputs, logits = call_with_logits(model, x, layers)
    for layer, own in zip(layers, logits, strict=True):
        links = _links(own, outputs[output])
        # Near zero a tanh looks linear, and a ReLU does above it. So try other logits too.
        for size in (-9.0, 1.5, 9.0):
            links = links and links & _probe(model, x, output, layer, size)
        if links:
            return Head(layer, links.pop())
    return None


def _differ(first: Any, second: Any) -> bool:
    return not np.allclose(to_numpy(first), to_numpy(second), atol=1e-3, equal_nan=True)
