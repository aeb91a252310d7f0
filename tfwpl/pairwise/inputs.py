"""Turning the shapes that Keras hands to a loss or a metric into one checked layout."""

from typing import NamedTuple

import keras
from keras import ops

from tfwpl.pairwise.guards import require
from tfwpl.pairwise.problem import Tensor


class Batch(NamedTuple):
    """Float32 tensors of the scores' shape, with labels on the last axis."""

    scores: Tensor  # Zero wherever the weight is, so a masked NaN goes no further.
    is_positive: Tensor
    weights: Tensor
    mask: Tensor | None  # Keras's mask alone; `weights` already includes it.
    poison: Tensor  # Zero, or NaN after bad input that the backend could not raise on.


class _MaskReader(keras.losses.Loss):
    """Reads a tensor's Keras mask through public API: `Loss.__call__` multiplies it in."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return 1.0


def _keras_mask(y_pred: Tensor) -> Tensor | None:
    if not ops.is_tensor(y_pred):
        return None
    mask = _MaskReader(name="mask", reduction=None, dtype="float32")(0.0, y_pred)
    return mask if len(mask.shape) else None


def _float32(values: Tensor) -> Tensor:
    return ops.cast(ops.convert_to_tensor(values), "float32")


def _compatible(first: tuple[int | None, ...], second: tuple[int | None, ...]) -> bool:
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )


def _align_weights(weights: Tensor, scores: Tensor, name: str) -> Tensor:
    """Broadcast weights of the scores' shape, or of any leading part of it."""
    given = shape = tuple(weights.shape)
    while shape and shape[-1] == 1:
        shape = shape[:-1]
    if not _compatible(shape, tuple(scores.shape)[: len(shape)]):
        raise ValueError(
            f"`{name}` must have the shape of the rows or of the scores. "
            f"Received: {name}.shape={given}, y_pred.shape={tuple(scores.shape)}"
        )
    sizes = ops.shape(scores)
    padding = (1,) * (len(sizes) - len(shape))
    return ops.broadcast_to(ops.reshape(weights, (*sizes[: len(shape)], *padding)), sizes)


def _read_labels(labels: Tensor, scores: Tensor, active: Tensor) -> tuple[Tensor, Tensor]:
    """Which scores belong to positives, and the poison for labels that are no such thing."""
    given, shape, sizes = tuple(labels.shape), tuple(scores.shape), ops.shape(scores)
    classes = shape[-1]
    one_a_row = _compatible(given, shape[:-1]) or (
        given[-1:] == (1,) and _compatible(given[:-1], shape[:-1])
    )
    if one_a_row and classes != 1:
        ids = ops.reshape(labels, (*sizes[:-1], 1))
        is_positive = ops.equal(ids, ops.cast(ops.arange(sizes[-1]), "float32"))
        valid = ops.any(is_positive, axis=-1, keepdims=True)
        if classes is None:
            binary = ops.equal(sizes[-1], 1)
            is_positive = ops.where(binary, ids > 0, is_positive)
            valid = ops.where(binary, _is_binary(ids), valid)
        rule = f"Class ids must be whole numbers from 0 to below the {classes or 'number of'} "
        rule += "score columns."
        bad = ops.logical_and(ops.any(active, axis=-1, keepdims=True), ops.logical_not(valid))
        return is_positive, require(bad, ids, rule, "y_true")
    if not (one_a_row or _compatible(given, shape)):
        raise ValueError(
            "`y_true` must have the shape of `y_pred`, or hold one class id for each of its rows. "
            f"Received: y_true.shape={given}, y_pred.shape={shape}"
        )
    labels = ops.reshape(labels, sizes)
    bad = ops.logical_and(active, ops.logical_not(_is_binary(labels)))
    return labels > 0, require(bad, labels, "Labels must be 0/1, -1/+1 or booleans.", "y_true")


def _is_binary(labels: Tensor) -> Tensor:
    return ops.equal(labels, ops.sign(labels))


def read_batch(y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Batch:
    mask = _keras_mask(y_pred)
    scores = _float32(y_pred)
    if len(scores.shape) == 0:
        raise ValueError("`y_pred` must hold a batch of scores. Received: y_pred.shape=()")
    if len(scores.shape) == 1:
        scores = scores[:, None]

    weights, poison = ops.ones_like(scores), 0.0
    if sample_weight is not None:
        weights = _align_weights(_float32(sample_weight), scores, "sample_weight")
    if mask is not None:
        mask = _align_weights(mask, scores, "mask")
        weights = ops.where(mask > 0, weights, 0.0)
    if sample_weight is not None:
        bad = ops.logical_or(weights < 0, ops.logical_not(ops.isfinite(weights)))
        poison = require(bad, weights, "Weights must be finite and not negative.", "sample_weight")

    active = weights > 0
    if sample_weight is not None or mask is not None:
        scores = ops.where(active, scores, 0.0)
    is_positive, label_poison = _read_labels(_float32(y_true), scores, active)
    return Batch(scores, ops.cast(is_positive, "float32"), weights, mask, poison + label_poison)


def by_label(values: Tensor) -> Tensor:
    """Lay a tensor of the scores' shape out as `(labels, rows)`."""
    return ops.transpose(ops.reshape(values, (-1, ops.shape(values)[-1])))
