"""Cross-entropy that also ranks each positive above its hardest negatives."""

import warnings
from typing import Any

import keras
import numpy as np
from keras import ops

from tfwpl.errors import check_choice, check_flag, check_integer, check_number, checked_ignore_class
from tfwpl.losses.base import BatchLoss, loss_function
from tfwpl.losses.reductions import MEAN, REDUCTIONS, reduce_cells
from tfwpl.pairwise import log_odds
from tfwpl.pairwise.inputs import Batch, as_float32, as_scores, is_float16, keras_mask, read_masked
from tfwpl.pairwise.listwise import calibrated_losses
from tfwpl.pairwise.problem import Tensor


def _checked(**options: Any) -> dict[str, Any]:
    check_flag("from_logits", options["from_logits"])
    check_flag("softmax", options["softmax"])
    check_number("label_smoothing", options["label_smoothing"], at_least=0, at_most=1)
    check_number("ranking_weight", options["ranking_weight"], at_least=0)
    check_choice("reduction", options["reduction"], REDUCTIONS)
    check_integer("axis", options["axis"], -32)
    checked_ignore_class(options["ignore_class"])
    return {name: np.asarray(value).item() for name, value in options.items()}  # Saved as JSON.


def _read(
    y_true: Tensor, scores: Tensor, weights: Tensor, mask: Tensor, axis: int, ignored: int | None
) -> tuple[Batch, Tensor]:
    """The batch with its labels on the last axis, and its scores before masking sets any to 0."""
    y_true, scores = as_float32(y_true), as_scores(scores)
    rank = len(scores.shape)
    if axis not in (-1, rank - 1):
        weights = None if weights is None else as_float32(weights)
        y_true, scores, weights = (
            ops.moveaxis(each, axis, -1) if each is not None and len(each.shape) == rank else each
            for each in (y_true, scores, weights)
        )
    labelled = None if ignored is None else ops.not_equal(y_true, float(ignored))
    return read_masked(y_true, scores, weights, [mask, labelled]), scores


def _softmax_log_odds(logits: Tensor, batch: Batch) -> Tensor:
    if batch.weights is not None:  # Mask whole rows only: a softmax needs all of a row's logits.
        logits = ops.where(ops.any(batch.weights > 0, axis=-1, keepdims=True), logits, 0.0)
    return log_odds.against_the_rest(logits)


@loss_function
def calibrated_wp_loss(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor = None,
    *,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
    reduction: str | None = MEAN,
    softmax: bool = False,
    ignore_class: int | None = None,
    ranking_weight: float = 3.0,
) -> Tensor:
    """`CalibratedWPLoss` as a function.

    >>> round(float(calibrated_wp_loss([1, 0], [0.5, 0.5])), 4)  # (1 + 3 / 2) * log(2)
    1.7329
    """
    _checked(
        from_logits=from_logits,
        label_smoothing=label_smoothing,
        axis=axis,
        reduction=reduction,
        softmax=softmax,
        ignore_class=ignore_class,
        ranking_weight=ranking_weight,
    )
    logits, head = log_odds.logits_behind(y_pred) or (y_pred, None)
    if head and from_logits:
        warnings.warn(f"`from_logits=True`, but `y_pred` comes from a {head}.", stacklevel=2)
    if head == "softmax" and axis not in (-1, len(logits.shape) - 1):
        logits, head, from_logits = y_pred, None, False
    batch, scores = _read(y_true, logits, sample_weight, keras_mask(y_pred), axis, ignore_class)
    columns = scores.shape[-1]
    exclusive = softmax or batch.of_class_ids or head == "softmax"
    if columns == 1 and (softmax or head == "softmax"):
        raise ValueError("A softmax over one column is always 1. Use a sigmoid.")

    if head == "softmax" or (from_logits and exclusive and not head):
        z = _softmax_log_odds(scores, batch)
    elif head or from_logits:
        z = batch.scores
    else:
        z = log_odds.of_probabilities(batch.scores, is_float16(y_pred))
        nan_if_bad = batch.nan_if_bad + log_odds.require_probabilities(batch.scores, 1e-3)
        batch = batch._replace(nan_if_bad=nan_if_bad)
    if label_smoothing:
        classes = ops.cast(ops.shape(z)[-1], "float32") if exclusive else 2.0
        smoothed = batch.targets * (1.0 - label_smoothing) + label_smoothing / classes
        batch = batch._replace(targets=smoothed)

    return reduce_cells(calibrated_losses(z, batch, ranking_weight), batch, reduction)


@keras.saving.register_keras_serializable("tfwpl")
class CalibratedWPLoss(BatchLoss):
    """A drop-in for `keras.losses.BinaryCrossentropy` that learns a rare class sooner.

    For a row with label y and log-odds z, in a batch whose negatives have log-odds z_j:

        cross_entropy(y, z) + ranking_weight * y * softplus(logsumexp(z_j) - z) + c * z²

    The second term keeps WPLoss's idea: it sets each positive against every negative, and the
    hardest weigh most. Unlike `WPLoss`, the outputs stay probabilities, and a batch with one class
    still teaches. c is at most 0.0001, and keeps easy rows' logits from running away.
    Only the ratios of sample weights count in the second term, so their unit moves no probability.

    Scores are `(batch,)` or `(batch, ..., labels)`. Labels have the same shape (0/1, booleans or
    soft), or are one class id a row. Each score column is a one-vs-rest problem.

    Args:
        from_logits: Whether the scores are logits. With class ids, they are a softmax's. Use them
            on JAX, where a probability that has rounded to 1 passes no gradient back.
        label_smoothing, axis, reduction: As in Keras's cross-entropy.
        softmax: Whether one-hot labels are exclusive classes, so that logits are a softmax's and
            smoothing is spread over all the classes.
        ignore_class: A label value, such as 255 or -100, that marks the entries to leave out.
        ranking_weight: The weight of the second term. 0 gives plain cross-entropy.
    """

    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: int = -1,
        reduction: str | None = MEAN,
        name: str = "calibrated_wp_loss",
        dtype: Any = None,
        *,
        softmax: bool = False,
        ignore_class: int | None = None,
        ranking_weight: float = 3.0,
    ) -> None:
        options = _checked(
            from_logits=from_logits,
            label_smoothing=label_smoothing,
            axis=axis,
            reduction=reduction,
            softmax=softmax,
            ignore_class=ignore_class,
            ranking_weight=ranking_weight,
        )
        super().__init__(calibrated_wp_loss, name, dtype, **options)
