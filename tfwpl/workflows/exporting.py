"""Exporting any Keras model."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from tfwpl.decisions.deciding import decide
from tfwpl.decisions.thresholds import OperatingPoint
from tfwpl.files import StrPath
from tfwpl.serving.adopting import adopt
from tfwpl.serving.publishing import publish


def export(
    model: keras.Model,
    out: StrPath,
    *,
    validation_data: Any,
    labels: Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    beta: float = 1.0,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
) -> Path:
    """Add a model to a TF Serving base path, with thresholds and calibration. Returns the folder.

    Args:
        model: Any Keras model with outputs of logits or probabilities, `(batch, labels)`.
        out: The base path. The model becomes its next numbered version.
        validation_data: `(x, y)`, or a dataset of such batches, that the model was not trained on.
            For several outputs, `y` is a dict or a list, as in `fit`.
        labels: A name for each score column, in one list or in a dict by output.
        beta, min_precision, min_recall, confidence: As for `best_threshold`.
    """
    point = OperatingPoint(beta, min_precision, min_recall, confidence).checked()
    fitted = adopt(model, validation_data, labels)
    decisions = decide(fitted.validation, point)
    for message in (*fitted.notes, *decisions.complaints):
        warnings.warn(message, stacklevel=2)
    return publish(fitted, decisions, Path(out))
