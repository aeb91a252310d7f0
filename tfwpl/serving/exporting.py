"""Exporting any Keras model."""

import hashlib
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.data.pipelines import as_tensors
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.metrics.arrays import read_arrays
from tfwpl.metrics.figures import summarise
from tfwpl.metrics.thresholds import OperatingPoint
from tfwpl.reports.page import render_report
from tfwpl.serving.card import new_card
from tfwpl.serving.decisions import fit_decisions
from tfwpl.serving.saved_model import as_served, write_version
from tfwpl.serving.versions import check_base

_ROWS_A_CALL = 128


def _batches(data: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(data, tf.data.Dataset):
        if data.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise InputError("`validation_data` repeats for ever.")
        batches = iter(data)
    elif isinstance(data, keras.utils.PyDataset):
        batches = (as_tensors(data[index]) for index in range(len(data)))
    elif isinstance(data, tuple | list) and len(data) == 2:
        arrays = as_tensors((data[0], np.asarray(data[1])))
        sizes = [len(array) for array in tf.nest.flatten(arrays)]
        if len(set(sizes)) > 1:
            raise InputError(f"`validation_data` has arrays of different lengths: {sizes}.")
        batches = iter(tf.data.Dataset.from_tensor_slices(arrays).batch(_ROWS_A_CALL))
    else:
        batches = iter([None])
    for batch in batches:
        if not isinstance(batch, tuple) or len(batch) != 2:
            raise InputError("`validation_data` must be `(x, y)`, or a dataset of such batches.")
        yield batch


class _Inputs:
    """A model's inputs as the flat, named tensors of a serving signature."""

    def __init__(self, model: keras.Model, example: Any) -> None:
        declared = getattr(model, "inputs", None)
        if declared and isinstance(example, dict) and isinstance(getattr(model, "input", 0), list):
            declared = sorted(declared, key=lambda tensor: tensor.name)  # As a dict is flattened.
        self.structure, given = example, tf.nest.flatten(example)
        if declared and len(declared) != len(given):
            raise InputError(
                f"The model has {len(declared)} inputs, and `validation_data` has {len(given)}."
            )
        tensors = declared or given
        if isinstance(example, dict) and len(example) == len(given):
            names = sorted(example)
        elif len(given) > 1:
            names = (
                [t.name for t in declared]
                if declared
                else [f"inputs_{n}" for n in range(len(given))]
            )
        else:
            names = ["inputs"]

        if bad := [name for name in names if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)]:
            raise InputError(
                f"A served input's name has only letters, digits and _. Rename {listing(bad)}."
            )
        self.shapes = [(None, *tensor.shape[1:]) for tensor in tensors]
        self.specs = [
            tf.TensorSpec(shape, tensor.dtype, name)
            for shape, tensor, name in zip(self.shapes, tensors, names, strict=True)
        ]
        self.is_text = (
            names == ["inputs"]
            and tensors[0].dtype == "string"
            and self.shapes[0][1:] in ((), (1,))
        )
        if self.is_text:
            self.specs = [tf.TensorSpec([None], tf.string, "text")]

    def flat(self, x: Any) -> list[tf.Tensor]:
        def fitted(value: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
            if value.shape.rank != spec.shape.rank:  # A column, given as a vector or the reverse.
                value = tf.reshape(value, [len(value), *(size or -1 for size in spec.shape[1:])])
            return tf.cast(value, spec.dtype)

        return list(map(fitted, tf.nest.flatten(x), self.specs))

    def structured(self, flat: Sequence[tf.Tensor]) -> Any:
        if self.is_text:
            return tf.reshape(flat[0], [-1, *self.shapes[0][1:]])
        x = tf.nest.pack_sequence_as(self.structure, flat)
        return list(x) if isinstance(x, tuple) else x


def _label_names(labels: Sequence[str] | None, count: int) -> list[str]:
    if labels is None:
        return ["positive"] if count == 1 else [str(column) for column in range(count)]
    names = [labels] if isinstance(labels, str) else [str(label) for label in labels]
    if len(set(names)) != len(names) or len(names) != count:
        raise InputError(
            f"`labels` must be {count} different names, one an output. Received: {names}"
        )
    return names


def export(
    model: keras.Model,
    out: StrPath,
    *,
    validation_data: Any,
    labels: Sequence[str] | None = None,
    beta: float = 1.0,
    min_precision: float | None = None,
    min_recall: float | None = None,
) -> Path:
    """Add a model to a TF Serving base path, with thresholds and calibration. Returns the folder.

    Args:
        model: Any Keras model with one output of logits or probabilities, `(batch, labels)`.
        out: The base path. The model becomes its next numbered version.
        validation_data: `(x, y)`, or a dataset of such batches, that the model was not trained on.
        labels: A name for each output.
        beta, min_precision, min_recall: As for `best_threshold`.
    """
    if keras.backend.backend() != "tensorflow":
        raise InputError("Exporting needs KERAS_BACKEND=tensorflow. Load the .keras file there.")
    wanted = OperatingPoint(beta, min_precision, min_recall)
    wanted.check()
    first = next(_batches(validation_data), None)
    if first is None:
        raise InputError("`validation_data` is empty.")
    inputs = _Inputs(model, first[0])

    def score(*flat: tf.Tensor) -> tf.Tensor:
        output = model(inputs.structured(flat), training=False)
        if not tf.is_tensor(output) or output.shape.rank > 2:
            shapes = tf.nest.map_structure(lambda tensor: tuple(tensor.shape), output)
            raise InputError(f"The model must have one output, (batch, labels). It has {shapes}.")
        return tf.cast(output if output.shape.rank == 2 else output[:, None], tf.float32)

    with as_served(model):
        digest, scored, truths = hashlib.sha256(), [], []
        for x, y in _batches(validation_data):
            scored.append(score(*inputs.flat(x)).numpy())
            truths.append(np.asarray(y))
            for tensor in (*inputs.flat(x), y):
                digest.update(tf.io.serialize_tensor(tensor).numpy())
        targets, scores = read_arrays(np.concatenate(truths), np.concatenate(scored))
        names = _label_names(labels, scores.shape[1])
        check_base(Path(out), names)
        exclusive = len(names) > 1 and bool((targets.sum(axis=1) == 1).all())
        decisions, complaints = fit_decisions(names, targets, scores, wanted, exclusive=exclusive)
        for complaint in complaints:
            warnings.warn(complaint, stacklevel=2)
        card = new_card(
            kind="text" if inputs.is_text else "keras",
            **decisions.as_json(),
            settings={},
            data={
                "source": model.name,
                "fingerprint": digest.hexdigest(),
                "sizes": {"validation": len(scores)},
            },
            metrics={"validation": summarise(names, targets, scores, decisions.thresholds)},
            notes=complaints,
        )
        report = render_report(card, "validation", targets, scores, decisions.calibration(scores))
        row_shapes = [tuple(tensor.shape[1:]) for tensor in inputs.flat(first[0])]
        return write_version(
            Path(out), model, score, inputs.specs, row_shapes, decisions, card, report
        )
