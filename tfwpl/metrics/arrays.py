"""Checking whole arrays of labels and scores, outside any graph."""

from typing import Any

import keras
import numpy as np

from tfwpl.errors import InputError


def to_numpy(values: Any) -> np.ndarray:
    return keras.ops.convert_to_numpy(values) if keras.ops.is_tensor(values) else np.asarray(values)


def read_targets(y_true: Any, classes: int | None = None) -> np.ndarray:
    """A boolean `(rows, labels)` matrix from 0/1, -1/+1, booleans or class ids.

    One column is read as class ids if `classes` is above 1, or is None and a label is.
    """
    labels = to_numpy(y_true)
    if labels.dtype.kind not in "biuf" or labels.ndim == 0 or not labels.size:
        raise InputError(
            "Labels must be a non-empty array of numbers or booleans. "
            f"Received: dtype={labels.dtype}, shape={labels.shape}"
        )
    labels = labels.reshape(-1, labels.shape[-1] if labels.ndim > 1 else 1)
    if labels.shape[1] == 1 and (classes > 1 if classes else labels.max() > 1):
        ids = np.arange(classes) if classes else np.unique(labels[labels >= 0] // 1)
        targets = labels == ids
        bad, rule = labels[~targets.any(axis=1)], "Class ids must be whole numbers from 0"
        rule += f" to {classes - 1}" if classes else ""
    else:
        targets = labels > 0
        bad, rule = labels[~np.isin(labels, (-1, 0, 1))], "Labels must be 0/1, -1/+1 or booleans"
    if bad.size:
        raise InputError(f"{rule}. Received: {bad.flat[0]}")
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
