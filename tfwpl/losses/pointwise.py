"""The paper's cost-sensitive baselines: biased cross-entropy and focal loss."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tfwpl.errors import check_choice, check_flag, check_number
from tfwpl.losses.base import BatchLoss, loss_function
from tfwpl.losses.reductions import MEAN, REDUCTIONS, reduce_cells
from tfwpl.pairwise.inputs import read_batch
from tfwpl.pairwise.log_odds import require_probabilities
from tfwpl.pairwise.problem import Tensor


def _checked_weight(positive_weight: float | Sequence[float]) -> float | list[float]:
    weights = np.asarray(positive_weight).tolist()
    for weight in (weights or [weights]) if isinstance(weights, list) else [weights]:
        check_number("positive_weight", weight, above=0)
    return weights


def _check_options(gamma: float, from_logits: bool, reduction: str | None) -> None:
    check_number("gamma", gamma, at_least=0)
    check_flag("from_logits", from_logits)
    check_choice("reduction", reduction, REDUCTIONS)


def _surprise(probabilities: Tensor) -> Tensor:
    return -ops.log((probabilities + keras.config.epsilon()) / (1.0 + keras.config.epsilon()))


@loss_function
def focal_loss(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor = None,
    *,
    positive_weight: float | Sequence[float] | Tensor = 1.0,
    gamma: float = 2.0,
    from_logits: bool = False,
    reduction: str | None = MEAN,
    ignore_class: int | None = None,
) -> Tensor:
    """`FocalLoss` as a function. Here `positive_weight` may also be a tensor.

    >>> round(float(focal_loss([1], [0.5])), 4)  # 0.5**2 * log(2)
    0.1733
    """
    _check_options(gamma, from_logits, reduction)
    if not ops.is_tensor(positive_weight):
        positive_weight = _checked_weight(positive_weight)
    positive_weight = ops.cast(ops.convert_to_tensor(positive_weight), "float32")
    batch = read_batch(y_true, y_pred, sample_weight, ignore_class)
    columns = batch.scores.shape[-1]
    if columns is not None and tuple(positive_weight.shape) not in ((), (1,), (columns,)):
        raise ValueError(
            "`positive_weight` must be one number, or one a label. "
            f"Received: {positive_weight.shape[0]} weights for {columns} score columns"
        )

    nan_if_bad = 0.0
    if from_logits:
        of_yes, of_no = ops.softplus(-batch.scores), ops.softplus(batch.scores)
    else:
        nan_if_bad = require_probabilities(batch.scores)
        of_yes, of_no = _surprise(batch.scores), _surprise(1.0 - batch.scores)
    if gamma:
        of_yes, of_no = of_yes * ops.exp(-gamma * of_no), of_no * ops.exp(-gamma * of_yes)
    # An infinite logit on the right side costs nothing, and must not turn into 0 * inf.
    losses = ops.where(batch.targets > 0, of_yes, 0.0) * batch.targets * positive_weight
    losses += ops.where(batch.targets < 1, of_no, 0.0) * (1.0 - batch.targets)
    return reduce_cells(losses, batch, reduction) + nan_if_bad


@loss_function
def biased_cross_entropy(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor = None,
    *,
    positive_weight: float | Sequence[float] | Tensor,
    from_logits: bool = False,
    reduction: str | None = MEAN,
    ignore_class: int | None = None,
) -> Tensor:
    """`BiasedCrossEntropy` as a function.

    >>> round(float(biased_cross_entropy([1], [0.5], positive_weight=3)), 4)  # 3 * log(2)
    2.0794
    """
    return focal_loss.function(
        y_true,
        y_pred,
        sample_weight,
        positive_weight=positive_weight,
        gamma=0.0,
        from_logits=from_logits,
        reduction=reduction,
        ignore_class=ignore_class,
    )


@keras.saving.register_keras_serializable("tfwpl")
class FocalLoss(BatchLoss):
    """Focal loss (Lin et al., 2017): `-weight * (1 - q)**gamma * log(q)`.

    `q` is the probability given to the right answer. `weight` is 1 for a negative, and for a
    positive `positive_weight`: one number, or one for each label. Shapes and `ignore_class` are as
    for `WPLoss`.
    """

    def __init__(
        self,
        *,
        positive_weight: float | Sequence[float] = 1.0,
        gamma: float = 2.0,
        from_logits: bool = False,
        ignore_class: int | None = None,
        reduction: str | None = MEAN,
        name: str = "focal_loss",
        dtype: Any = None,
    ) -> None:
        _check_options(gamma, from_logits, reduction)
        super().__init__(
            focal_loss,
            name,
            dtype,
            positive_weight=_checked_weight(positive_weight),
            gamma=float(gamma),
            from_logits=bool(from_logits),
            reduction=reduction,
            ignore_class=ignore_class,
        )


@keras.saving.register_keras_serializable("tfwpl")
class BiasedCrossEntropy(BatchLoss):
    """Binary cross-entropy in which a positive weighs `positive_weight` negatives.

    `positive_weight` is one number, or one for each label. The paper uses negatives / positives.
    Shapes and `ignore_class` are as for `WPLoss`.
    """

    def __init__(
        self,
        *,
        positive_weight: float | Sequence[float],
        from_logits: bool = False,
        ignore_class: int | None = None,
        reduction: str | None = MEAN,
        name: str = "biased_cross_entropy",
        dtype: Any = None,
    ) -> None:
        _check_options(0.0, from_logits, reduction)
        super().__init__(
            biased_cross_entropy,
            name,
            dtype,
            positive_weight=_checked_weight(positive_weight),
            from_logits=bool(from_logits),
            reduction=reduction,
            ignore_class=ignore_class,
        )
