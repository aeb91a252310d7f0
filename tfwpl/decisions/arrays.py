"""Checking whole arrays of labels and scores, outside any graph."""

from typing import Any, Self

import numpy as np

from tfwpl.arrays import MINUS_ONE_BESIDE_ZERO, to_numpy
from tfwpl.errors import InputError, checked_ignore_class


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
        raise UnknownLabels.with_advice("Leave those rows out, or pass `ignore_class=-1`.")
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


def read_cells(
    y_true: Any, scores: Any, ignore_class: int | None = None, mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Boolean targets and float scores, both `(rows, labels)`. Each token or pixel is a row.

    The score is NaN where the label is `ignore_class`, or where the row's `mask` is false.
    """
    labels, scores = to_numpy(y_true), to_numpy(scores)
    shape = scores.shape if scores.ndim > 1 else (*scores.shape, 1)
    if labels.shape not in (shape, shape[:-1], (*shape[:-1], 1)):
        raise InputError(
            "Labels must have the shape of the scores, or hold one class id a row. "
            f"Received: y_true.shape={labels.shape}, scores.shape={scores.shape}"
        )
    labels = as_labels(labels).reshape(-1, shape[-1] if labels.shape == shape else 1)
    is_known = np.ones(labels.shape, bool) if mask is None else mask.reshape(-1, 1)
    if checked_ignore_class(ignore_class) is not None:
        is_known = is_known & (labels != ignore_class)
    labels = np.where(is_known, labels, np.ones((), labels.dtype))  # Every coding has a 1.
    targets = read_targets(labels, shape[-1]) & is_known
    if (labels % 1).any() and np.isin(scores, (0, 1)).all():
        raise InputError("The labels look like scores, and the scores like labels. Swap them.")
    if scores.dtype.kind not in "biuf":
        raise InputError(f"Scores must be numbers, without gaps. Received: dtype={scores.dtype}")
    scores = scores.astype(np.promote_types(scores.dtype, np.float32)).reshape(targets.shape)
    if (bad := scores[~np.isfinite(scores) & is_known]).size:
        raise InputError(f"Scores must be finite. Received: {bad[0]}")
    return targets, np.where(is_known, scores, np.nan)


def require_both_classes(
    targets: np.ndarray, scores: np.ndarray, is_checked: np.ndarray | None = None
) -> None:
    counts = zip(targets.sum(axis=0), (~np.isnan(scores)).sum(axis=0), strict=True)
    for column, (positives, rows) in enumerate(counts):
        if positives in (0, rows) and (is_checked is None or is_checked[column]):
            raise InputError(
                "Each label needs both positives and negatives. "
                f"Received: {positives} positives in {rows} rows of column {column}"
            )


def read_arrays(
    y_true: Any, scores: Any, ignore_class: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`read_cells`, for a fit in which every label needs both classes."""
    require_both_classes(*(cells := read_cells(y_true, scores, ignore_class)))
    return cells
