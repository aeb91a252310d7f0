"""Turning the shapes that Keras hands to a loss or a metric into one checked layout."""

from typing import NamedTuple

import keras
from keras import ops

from tfwpl.arrays import MINUS_ONE_BESIDE_ZERO, to_numpy
from tfwpl.errors import checked_ignore_class
from tfwpl.pairwise.guards import require
from tfwpl.pairwise.problem import Tensor


class Batch(NamedTuple):
    """Float32 tensors of the scores' shape, with labels on the last axis."""

    scores: Tensor  # Set to 0 where the weight is 0, so that a masked NaN cannot spread.
    targets: Tensor  # From 0 to 1.
    weights: Tensor | None  # None if every weight is 1.
    mask: Tensor | None  # Keras's mask and the ignored class; `weights` already includes it.
    of_class_ids: bool
    codings: Tensor  # Two flags: whether any label is -1, and whether any is from 0 to below 1.
    nan_if_bad: Tensor  # Zero, or NaN after bad input that the backend could not raise on.

    def weighted(self, values: Tensor) -> Tensor:
        return values if self.weights is None else values * self.weights

    def signed_weights(self) -> Tensor:
        """Each row's weight, negated for a negative. A soft label counts as the nearer class."""
        return self.weighted(ops.where(self.targets > 0.5, 1.0, -1.0))


class _MaskReader(keras.losses.Loss):
    """Reads a tensor's Keras mask through public API: `Loss.__call__` multiplies it in."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return 1.0


def keras_mask(y_pred: Tensor) -> Tensor | None:
    if not ops.is_tensor(y_pred):
        return None
    mask = _MaskReader(name="mask", reduction=None, dtype="float32")(0.0, y_pred)
    return mask if len(mask.shape) else None


def as_float32(values: Tensor) -> Tensor:
    if not ops.is_tensor(values) and hasattr(values, "shape"):
        values = to_numpy(values)
    return ops.cast(ops.convert_to_tensor(values, sparse=False), "float32")


def is_float16(values: Tensor) -> bool:
    return ops.is_tensor(values) and keras.backend.standardize_dtype(values.dtype) == "float16"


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


def _targets(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Labels from 0 to 1, and where they were valid. Mixup may round a little past the ends."""
    targets = ops.clip(labels, 0.0, 1.0)
    return targets, ops.logical_or(ops.abs(labels - targets) < 1e-5, ops.equal(labels, -1.0))


def _codings(labels: Tensor, active: Tensor | None) -> Tensor:
    labels = labels if active is None else ops.where(active, labels, 1.0)
    below_one = ops.logical_and(labels > -1e-5, labels < 1.0 - 1e-5)
    return ops.stack([ops.any(ops.equal(labels, -1.0)), ops.any(below_one)])


def require_one_coding(codings: Tensor) -> Tensor:
    rule = (
        f"{MINUS_ONE_BESIDE_ZERO} Leave those rows out, give them a sample weight of 0, or pass "
        "`ignore_class=-1` to the loss and the metrics. If it means 'no', write 0."
    )
    return require(ops.all(codings), ops.convert_to_tensor(-1.0), rule, "y_true")


def _read_labels(
    labels: Tensor, scores: Tensor, active: Tensor | None
) -> tuple[Tensor, bool, Tensor, Tensor]:
    """The `targets`, `of_class_ids`, `codings` and `nan_if_bad` of a `Batch`."""
    given, shape, sizes = tuple(labels.shape), tuple(scores.shape), ops.shape(scores)
    classes = shape[-1]
    one_a_row = _compatible(given, shape[:-1]) or (
        given[-1:] == (1,) and _compatible(given[:-1], shape[:-1])
    )
    if not (one_a_row or _compatible(given, shape)):
        raise ValueError(
            "`y_true` must have the shape of `y_pred`, or hold one class id for each of its rows. "
            f"Received: y_true.shape={given}, y_pred.shape={shape}"
        )
    of_class_ids = one_a_row and classes != 1
    if of_class_ids:
        labels = ops.reshape(labels, (*sizes[:-1], 1))
        if active is not None:
            active = ops.any(active, axis=-1, keepdims=True)
            labels = ops.where(active, labels, 0.0)
        is_class = ops.equal(labels, ops.cast(ops.arange(sizes[-1]), "float32"))
        targets, valid = ops.cast(is_class, "float32"), ops.any(is_class, axis=-1, keepdims=True)
        if classes is None:
            binary, (as_binary, valid_as_binary) = ops.equal(sizes[-1], 1), _targets(labels)
            targets = ops.where(binary, as_binary, targets)
            valid = ops.where(binary, valid_as_binary, valid)
        rule = f"Class ids must be whole numbers from 0 to below the {classes or 'number of'} "
        rule += "score columns."
    else:
        labels = ops.reshape(labels, sizes)
        if active is not None:
            labels = ops.where(active, labels, 0.0)
        targets, valid = _targets(labels)
        rule = "Labels must be 0/1, -1/+1, booleans or probabilities."
    nan_if_bad = require(ops.logical_not(valid), labels, rule, "y_true")
    codings = _codings(labels, active)
    if not of_class_ids or classes is None:  # Among class ids, any -1 is refused above.
        nan_if_bad += require_one_coding(codings)
    return targets, of_class_ids and classes is not None, codings, nan_if_bad


def as_scores(y_pred: Tensor) -> Tensor:
    """The scores in float32. A vector becomes one column, so that labels are the last axis."""
    scores = as_float32(y_pred)
    if len(scores.shape) == 0:
        raise ValueError("`y_pred` must hold a batch of scores. Received: y_pred.shape=()")
    return scores[:, None] if len(scores.shape) == 1 else scores


def read_batch(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor | None = None,
    ignore_class: int | None = None,
) -> Batch:
    masks = [keras_mask(y_pred)]
    if (ignored := checked_ignore_class(ignore_class)) is not None:
        masks.append(ops.not_equal(as_float32(y_true), float(ignored)))
    return read_masked(y_true, as_scores(y_pred), sample_weight, masks)


def read_masked(
    y_true: Tensor, scores: Tensor, sample_weight: Tensor | None, masks: list[Tensor | None]
) -> Batch:
    weights = mask = active = None
    nan_if_bad = 0.0
    for each in masks:
        if each is not None:
            each = _align_weights(as_float32(each), scores, "mask")
            weights = mask = each if mask is None else mask * each
    if sample_weight is not None:
        weights = _align_weights(as_float32(sample_weight), scores, "sample_weight")
        if mask is not None:
            weights = ops.where(mask > 0, weights, 0.0)
        bad = ops.logical_or(weights < 0, ops.logical_not(ops.isfinite(weights)))
        rule = "Weights must be finite and not negative."
        nan_if_bad = require(bad, weights, rule, "sample_weight")
    if weights is not None:
        active = weights > 0
        scores = ops.where(active, scores, 0.0)
    targets, of_class_ids, codings, nan_of_labels = _read_labels(as_float32(y_true), scores, active)
    return Batch(scores, targets, weights, mask, of_class_ids, codings, nan_if_bad + nan_of_labels)


def by_label(values: Tensor) -> Tensor:
    """Lay a tensor of the scores' shape out as `(labels, rows)`."""
    return ops.transpose(ops.reshape(values, (-1, ops.shape(values)[-1])))
