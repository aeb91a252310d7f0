"""Exporting any Keras model."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from tfwpl.decisions.deciding import decide
from tfwpl.decisions.operating_point import ByLabel, OperatingPoint
from tfwpl.errors import checked_ignore_class
from tfwpl.files import StrPath
from tfwpl.release.base_rates import BaseRate, base_rates_for, checked_base_rate
from tfwpl.release.outcomes import floor_warnings, publish_checking_floors
from tfwpl.release.publishing import Release, new_graph
from tfwpl.serving.own_model import adopt


def export(
    model: keras.Model,
    out: StrPath,
    *,
    validation_data: Any,
    labels: Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    beta: float = 1.0,
    min_precision: ByLabel = None,
    min_recall: ByLabel = None,
    confidence: float | None = None,
    flag_share: ByLabel = None,
    miss_cost: ByLabel = None,
    base_rate: BaseRate = None,
    ignore_class: int | None = None,
    strict: bool = True,
) -> Path:
    """Add a model to a TF Serving base path, with thresholds and calibration. Returns the folder.

    Args:
        model: Any Keras model with outputs of logits or probabilities, `(batch, labels)` or, for
            each token or pixel, `(batch, ..., labels)`.
        out: The base path. The model becomes its next numbered version.
        validation_data: `(x, y)`, or a dataset of such batches, that the model was not trained on.
            For several outputs, `y` is a dict or a list, as in `fit`.
        labels: A name for each score column, in one list or in a dict by output.
        beta, min_precision, min_recall, confidence, flag_share, miss_cost, base_rate: As for
            `tfwpl.train`.
        ignore_class: A label value that marks the entries to leave out. By default, the loss's.
        strict: Whether a missed floor keeps the model from going live, and raises `HeldBack`.
    """
    point = OperatingPoint(beta, min_precision, min_recall, confidence, flag_share, miss_cost)
    point, base_rate = point.checked().with_default_confidence(), checked_base_rate(base_rate)
    fitted = adopt(model, validation_data, labels, checked_ignore_class(ignore_class))
    base, rates = Path(out), base_rates_for(base_rate, fitted.validation)
    decisions = decide(fitted.validation, point, rates)
    for message in (*fitted.notes, *floor_warnings(decisions, strict)):
        warnings.warn(message, stacklevel=2)
    graph = new_graph(fitted.graph(), decisions, base)
    return publish_checking_floors(Release.from_fitted(fitted, decisions), graph, base, strict)
