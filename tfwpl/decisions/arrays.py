"""Checking whole arrays of labels and scores, outside any graph."""

from typing import Any, Self

import numpy as np

from tfwpl.arrays import MINUS_ONE_BESIDE_ZERO, to_numpy
from tfwpl.errors import InputError


class UnknownLabels(InputError):
    """Labels that are meant as classes, but have a -1 that may stand for "not known"."""

    @classmethod
    def with_advice(cls, advice: str) -> Self:
        return cls(f"{MINUS_ONE_BESIDE_ZERO} {advice} If it means 'no', write 0.")


def as_labels(y_true: Any) -> np.ndarray:
    labels = to_numpy(y_true)
    if labels.dtype.kind not in "biuf" or labels.ndim == 0 or not labels.size:
        raise InputError(
            "Labels must be a non-empty array of numbers or booleans, without gaps. "
            f"Received: dtype={labels.dtype}, shape={labels.shape}"
        )
    return labels


def codings_of(labels: np.ndarray) -> np.ndarray:
    """Whether any label is -1, and whether any is in [0, 1). Both at once are ambiguous."""
    return np.array([(labels == -1).any(), ((labels > -1e-5) & (labels < 1 - 1e-5)).any()])


def as_flags(labels: np.ndarray) -> np.ndarray:
    """Which labels are positives. A soft label counts as the nearer class."""
    bad = labels[~(((labels > -1e-5) & (labels < 1 + 1e-5)) | (labels == -1))]
    if bad.size:
        raise InputError(
            f"Labels must be 0/1, -1/+1, booleans or probabilities. Received: {bad.flat[0]}"
        )
    if codings_of(labels).all():
        raise UnknownLabels.with_advice("Leave those rows out.")
    return labels > 0.5


def read_targets(y_true: Any, classes: int) -> np.ndarray:
    """A boolean `(rows, classes)` matrix from a matrix of labels, or from one class id a row."""
    labels = as_labels(y_true)
    labels = labels.reshape(-1, labels.shape[-1] if labels.ndim > 1 else 1)
    if labels.shape[1] == classes:
        return as_flags(labels)
    targets = labels == np.arange(classes)
    if (bad := labels[~targets.any(axis=1)]).size:
        raise InputError(
            f"Class ids must be whole numbers from 0 to {classes - 1}. Received: {bad.flat[0]}"
        )
    return targets


def read_arrays(y_true: Any, scores: Any) -> tuple[np.ndarray, np.ndarray]:
    """Boolean targets and float scores, both `(rows, labels)`. Every label needs both classes."""
    labels, scores = to_numpy(y_true), to_numpy(scores)
    shape = scores.shape if scores.ndim > 1 else (*scores.shape, 1)
    if labels.shape not in (shape, shape[:-1], (*shape[:-1], 1)):
        raise InputError(
            "Labels must have the shape of the scores, or hold one class id a row. "
            f"Received: y_true.shape={labels.shape}, scores.shape={scores.shape}"
        )
    targets = read_targets(labels if labels.shape == shape else labels.reshape(-1), shape[-1])
    if (labels % 1).any() and np.isin(scores, (0, 1)).all():
        raise InputError("The labels look like scores, and the scores like labels. Swap them.")
    if scores.dtype.kind not in "biuf":
        raise InputError(f"Scores must be numbers, without gaps. Received: dtype={scores.dtype}")
    scores = scores.astype(np.promote_types(scores.dtype, np.float32)).reshape(targets.shape)
    if not np.isfinite(scores).all():
        raise InputError(f"Scores must be finite. Received: {scores[~np.isfinite(scores)][0]}")
    for column, positives in enumerate(targets.sum(axis=0)):
        if positives in (0, len(targets)):
            raise InputError(
                "Each label needs both positives and negatives. "
                f"Received: {positives} positives in {len(targets)} rows of column {column}"
            )
    return targets, scores
