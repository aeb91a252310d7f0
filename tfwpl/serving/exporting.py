"""Exporting any Keras model."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfwpl.arrays import held_out_batches, leaves, map_leaves
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.metrics.figures import summarise
from tfwpl.metrics.thresholds import OperatingPoint
from tfwpl.outputs import labels_by_output, named_outputs
from tfwpl.reports.page import render_report
from tfwpl.serving.card import new_card
from tfwpl.serving.columns import ScoreColumns
from tfwpl.serving.decisions import fit_decisions
from tfwpl.serving.inputs import Inputs, taking_float32
from tfwpl.serving.saved_model import as_served, write_version
from tfwpl.serving.versions import check_base


def _batches(data: Any) -> Iterator[tuple[Any, Any]]:
    for x, y, sample_weight in held_out_batches(data):
        if sample_weight is not None:
            raise InputError("`validation_data` must be `(x, y)`: thresholds take no weights.")
        yield map_leaves(tf.convert_to_tensor, x), y


def _validate(model: keras.Model, call: Any, inputs: Inputs, data: Any) -> tuple[ScoreColumns, str]:
    """The model's outputs on all the data, and a fingerprint of that data."""
    digest, batches = hashlib.sha256(), []
    for x, y in _batches(data):
        outputs = call(*inputs.flat(x))
        labels = labels_by_output(model, list(outputs), y)
        batches.append({name: (labels[name], outputs[name].numpy()) for name in labels})
        for tensor in (*inputs.flat(x), *leaves(y)):
            digest.update(tf.io.serialize_tensor(tensor).numpy())
    return ScoreColumns(list(outputs), batches), digest.hexdigest()


def export(
    model: keras.Model,
    out: StrPath,
    *,
    validation_data: Any,
    labels: Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    beta: float = 1.0,
    min_precision: float | None = None,
    min_recall: float | None = None,
) -> Path:
    """Add a model to a TF Serving base path, with thresholds and calibration. Returns the folder.

    Args:
        model: Any Keras model with outputs of logits or probabilities, `(batch, labels)`.
        out: The base path. The model becomes its next numbered version.
        validation_data: `(x, y)`, or a dataset of such batches, that the model was not trained on.
            For several outputs, `y` is a dict or a list, as in `fit`.
        labels: A name for each score column, in one list or in a dict by output.
        beta, min_precision, min_recall: As for `best_threshold`.
    """
    if keras.backend.backend() != "tensorflow":
        raise InputError("Exporting needs KERAS_BACKEND=tensorflow. Load the .keras file there.")
    wanted = OperatingPoint(beta, min_precision, min_recall)
    wanted.check()
    first = next(_batches(validation_data), None)
    if first is None:
        raise InputError("`validation_data` is empty.")

    with as_served(model):
        served = taking_float32(model)
        inputs = Inputs(served, first[0])

        def call(*flat: tf.Tensor) -> dict[str, tf.Tensor]:
            return named_outputs(model, served(inputs.structured(flat), training=False))

        columns, fingerprint = _validate(model, call, inputs, validation_data)
        names, targets, scores = columns.names(labels), columns.targets, columns.scores
        check_base(Path(out), names)
        decisions, complaints = fit_decisions(
            names,
            targets,
            scores,
            wanted,
            calibration=columns.calibration(),
            exclusive=columns.exclusive,
        )
        notes = columns.notes + complaints
        for message in notes:
            warnings.warn(message, stacklevel=2)
        card = new_card(
            kind="text" if inputs.is_text else "keras",
            **decisions.as_json(),
            settings={},
            data={
                "source": model.name,
                "fingerprint": fingerprint,
                "sizes": {"validation": len(scores)},
            },
            metrics={"validation": summarise(names, targets, scores, decisions.thresholds)},
            notes=notes,
        )
        report = render_report(card, "validation", targets, scores, decisions.calibration(scores))
        row_shapes = [tuple(tensor.shape[1:]) for tensor in inputs.flat(first[0])]
        return write_version(
            Path(out),
            model,
            lambda *flat: columns.served(call(*flat)),
            inputs.specs,
            row_shapes,
            decisions,
            card,
            report,
        )
