"""Making a `Fitted` of a Keras model that was trained elsewhere."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.devices import true_float32
from tfwpl.errors import InputError
from tfwpl.keras_data import by_row, held_out_batches, leaves, map_leaves, require_finite_features
from tfwpl.keras_outputs import labels_by_output, loss_of, named_outputs
from tfwpl.models.graph import Graph
from tfwpl.serving.keras_inputs import KerasInputs, taking_float32
from tfwpl.serving.saved_model import as_served
from tfwpl.serving.score_columns import OutputBatch, ScoreColumns, token_mask
from tfwpl.training.fitted import Fitted


def _batches(data: Any) -> Iterator[tuple[Any, Any]]:
    for x, y, sample_weight in held_out_batches(data):
        if sample_weight is not None:
            raise InputError("`validation_data` must be `(x, y)`: thresholds take no weights.")
        yield map_leaves(tf.convert_to_tensor, x), y


def _output_batch(labels: Any, output: tf.Tensor) -> OutputBatch:
    mask = token_mask(output)
    return OutputBatch(labels, output.numpy(), None if mask is None else mask.numpy())


def _validate(
    model: keras.Model, call: Any, inputs: KerasInputs, data: Any, ignore_class: int | None
) -> tuple[ScoreColumns, str]:
    """The model's outputs on all the data, and a fingerprint of that data."""
    digest, batches, first_row = hashlib.sha256(), [], 0
    for x, y in _batches(data):
        outputs = call(*inputs.flat(x))
        labels = labels_by_output(model, list(outputs), y)
        batches.append({name: _output_batch(labels[name], outputs[name]) for name in labels})
        for _, scores, _ in batches[-1].values():
            if np.asarray(scores).dtype.kind == "f":
                unscored = by_row(~np.isfinite(scores))
                require_finite_features(x, unscored, first_row, "`validation_data`")
        first_row += leaves(x)[0].shape[0]
        for tensor in (*inputs.flat(x), *leaves(y)):
            digest.update(tf.io.serialize_tensor(tensor).numpy())
    losses = {name: loss_of(model, list(outputs), name) for name in outputs}
    return ScoreColumns(losses, batches, ignore_class), digest.hexdigest()


@true_float32()
def adopt(
    model: keras.Model, validation_data: Any, labels: Any, ignore_class: int | None = None
) -> Fitted:
    if keras.backend.backend() != "tensorflow":
        raise InputError("Exporting needs KERAS_BACKEND=tensorflow. Load the .keras file there.")
    first = next(_batches(validation_data), None)
    if first is None:
        raise InputError("`validation_data` is empty.")

    def call(*flat: tf.Tensor) -> dict[str, tf.Tensor]:
        return named_outputs(model, served(inputs.structured(flat), training=False))

    with as_served(model):
        served = taking_float32(model)
        inputs = KerasInputs(served, first[0])
        columns, fingerprint = _validate(model, call, inputs, validation_data, ignore_class)
        outputs = served(inputs.structured(inputs.flat(first[0])), training=False)
    validation = columns.held_out(labels, in_order=not isinstance(outputs, Mapping))
    row_shapes = [tuple(tensor.shape[1:]) for tensor in inputs.flat(first[0])]
    graph = Graph(model, lambda *flat: columns.served(call(*flat)), inputs.specs, row_shapes)
    sizes = {"validation": len(validation.scores)}
    data = {"source": model.name, "fingerprint": fingerprint, "sizes": sizes, **columns.facts}
    return Fitted(lambda: graph, validation, data, notes=columns.notes)
