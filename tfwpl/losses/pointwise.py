"""The paper's cost-sensitive baselines: biased cross-entropy and focal loss."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from tfwpl.errors import check_choice, check_flag, check_number
from tfwpl.losses.base import BatchLoss
from tfwpl.pairwise.guards import require
from tfwpl.pairwise.inputs import by_label, read_batch
from tfwpl.pairwise.problem import Tensor, safe_inverse
from tfwpl.pairwise.replicas import gather_rows

_MEAN = "sum_over_batch_size"
_REDUCTIONS = (_MEAN, "mean", "mean_with_sample_weight", "sum", "none", None)


def _checked_weight(positive_weight: float | Sequence[float]) -> float | list[float]:
    weights = np.asarray(positive_weight).tolist()
    for weight in (weights or [weights]) if isinstance(weights, list) else [weights]:
        check_number("positive_weight", weight, above=0)
    return weights


def _check_options(gamma: float, from_logits: bool, reduction: str | None) -> None:
    check_number("gamma", gamma, at_least=0)
    check_flag("from_logits", from_logits)
    check_choice("reduction", reduction, _REDUCTIONS)


@keras.saving.register_keras_serializable("tfwpl")
def focal_loss(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor = None,
    *,
    positive_weight: float | Sequence[float] | Tensor = 1.0,
    gamma: float = 2.0,
    from_logits: bool = False,
    reduction: str | None = _MEAN,
) -> Tensor:
    """`FocalLoss` as a function. Here `positive_weight` may also be a tensor.

    >>> round(float(focal_loss([1], [0.5])), 4)  # 0.5**2 * log(2)
    0.1733
    """
    _check_options(gamma, from_logits, reduction)
    if not ops.is_tensor(positive_weight):
        positive_weight = _checked_weight(positive_weight)
    positive_weight = ops.cast(ops.convert_to_tensor(positive_weight), "float32")
    batch = read_batch(y_true, y_pred, sample_weight)
    columns = batch.scores.shape[-1]
    if columns is not None and tuple(positive_weight.shape) not in ((), (1,), (columns,)):
        raise ValueError(
            "`positive_weight` must be one number, or one a label. "
            f"Received: {positive_weight.shape[0]} weights for {columns} score columns"
        )

    def surprise(targets: Tensor) -> Tensor:
        if from_logits:
            return ops.softplus(batch.scores * (1.0 - 2.0 * targets))
        right = ops.where(targets > 0, batch.scores, 1.0 - batch.scores)
        return -ops.log((right + keras.config.epsilon()) / (1.0 + keras.config.epsilon()))

    poison = batch.poison
    if not from_logits:
        rule = "Scores must be probabilities, unless `from_logits=True`."
        poison += require(ops.abs(batch.scores - 0.5) > 0.5, batch.scores, rule, "y_pred")

    losses = surprise(batch.is_positive)
    if gamma:
        losses *= ops.exp(-gamma * surprise(1.0 - batch.is_positive))
    losses *= batch.weights * ops.where(batch.is_positive > 0, positive_weight, 1.0)
    if reduction in ("none", None):
        return ops.mean(losses, axis=-1) + poison
    if reduction == "sum":
        return ops.sum(ops.mean(losses, axis=-1)) + poison

    counted = ops.ones_like(losses) if batch.mask is None else batch.mask
    if reduction == "mean_with_sample_weight":
        counted = batch.weights
    (losses, counted), replicas = gather_rows(by_label(losses), by_label(counted))
    return ops.sum(losses) * safe_inverse(ops.sum(counted)) / replicas + poison


@keras.saving.register_keras_serializable("tfwpl")
def biased_cross_entropy(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor = None,
    *,
    positive_weight: float | Sequence[float] | Tensor,
    from_logits: bool = False,
    reduction: str | None = _MEAN,
) -> Tensor:
    """`BiasedCrossEntropy` as a function.

    >>> round(float(biased_cross_entropy([1], [0.5], positive_weight=3)), 4)  # 3 * log(2)
    2.0794
    """
    return focal_loss(
        y_true,
        y_pred,
        sample_weight,
        positive_weight=positive_weight,
        gamma=0.0,
        from_logits=from_logits,
        reduction=reduction,
    )


@keras.saving.register_keras_serializable("tfwpl")
class FocalLoss(BatchLoss):
    """Focal loss (Lin et al., 2017): `-weight * (1 - q)**gamma * log(q)`.

    `q` is the probability given to the right answer. `weight` is `positive_weight`, a number or
    one a label, on positives and 1 on negatives. It takes the shapes that `WPLoss` does.
    """

    def __init__(
        self,
        *,
        positive_weight: float | Sequence[float] = 1.0,
        gamma: float = 2.0,
        from_logits: bool = False,
        reduction: str | None = _MEAN,
        name: str = "focal_loss",
    ) -> None:
        _check_options(gamma, from_logits, reduction)
        super().__init__(
            focal_loss,
            name,
            positive_weight=_checked_weight(positive_weight),
            gamma=float(gamma),
            from_logits=bool(from_logits),
            reduction=reduction,
        )


@keras.saving.register_keras_serializable("tfwpl")
class BiasedCrossEntropy(BatchLoss):
    """Binary cross-entropy in which a positive weighs `positive_weight` negatives.

    `positive_weight` is a number, or one a label; the paper's is negatives / positives. It takes
    the shapes that `WPLoss` does.
    """

    def __init__(
        self,
        *,
        positive_weight: float | Sequence[float],
        from_logits: bool = False,
        reduction: str | None = _MEAN,
        name: str = "biased_cross_entropy",
    ) -> None:
        _check_options(0.0, from_logits, reduction)
        super().__init__(
            biased_cross_entropy,
            name,
            positive_weight=_checked_weight(positive_weight),
            from_logits=bool(from_logits),
            reduction=reduction,
        )
