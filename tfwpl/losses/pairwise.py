"""WPLoss, and the unweighted AUC loss that it improves on."""

from typing import Any

import keras
from keras import ops

from tfwpl.errors import check_choice, check_flag, check_number
from tfwpl.losses.base import BatchLoss, loss_function
from tfwpl.losses.reductions import MEAN, MEANS
from tfwpl.pairwise.engine import WEIGHTINGS, pairwise_loss
from tfwpl.pairwise.inputs import by_label, is_float16, read_batch
from tfwpl.pairwise.problem import Options, Tensor, safe_inverse
from tfwpl.pairwise.replicas import gather_rows
from tfwpl.pairwise.surrogates import SURROGATES

# float16 ends at 2**16, and a layer multiplies these by its inputs and adds them up.
_FLOAT16_GRADIENT_LIMIT = 2.0**6


def _options(surrogate: str, weighting: str, temperature: float, detach_weights: bool) -> Options:
    check_choice("surrogate", surrogate, SURROGATES)
    check_choice("weighting", weighting, WEIGHTINGS)
    check_number("temperature", temperature, at_least=1e-6)
    check_flag("detach_weights", detach_weights)
    return Options(surrogate, weighting, float(temperature), bool(detach_weights))


def _uniform(surrogate: str) -> Options:
    check_choice("surrogate", surrogate, SURROGATES)
    return Options(surrogate, "uniform", 1.0, True)


def _loss(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor,
    options: Options,
    from_logits: bool,
    ignore_class: int | None,
) -> Tensor:
    check_flag("from_logits", from_logits)
    batch = read_batch(y_true, y_pred, sample_weight, ignore_class)
    scores = ops.sigmoid(batch.scores) if from_logits else batch.scores
    # A soft label y counts as the nearer class, with weight |2y - 1|.
    leaning = batch.weighted(2.0 * batch.targets - 1.0)
    (scores, leaning), replicas = gather_rows(by_label(scores), by_label(leaning))
    weights = [ops.relu(leaning), ops.relu(-leaning)]
    if sample_weight is not None:
        # Scaling a class's weights changes nothing, and keeps their products from overflowing.
        weights = [w * safe_inverse(ops.max(w, 1, keepdims=True, initial=0.0)) for w in weights]
    limit = _FLOAT16_GRADIENT_LIMIT if is_float16(y_pred) else None
    loss = pairwise_loss(scores, weights[0], weights[1], options, limit)
    return loss / replicas + batch.nan_if_bad


@loss_function
def wp_loss(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor = None,
    *,
    surrogate: str = "exponential",
    weighting: str = "margin",
    temperature: float = 1.0,
    detach_weights: bool = False,
    from_logits: bool = False,
    ignore_class: int | None = None,
) -> Tensor:
    """`WPLoss` as a function. Returns a float32 scalar for the whole batch.

    >>> round(float(wp_loss([1, 1, 0, 0, 0], [2.0, 0.5, 1.0, 0.0, -1.0])), 4)
    1.086
    """
    options = _options(surrogate, weighting, temperature, detach_weights)
    return _loss(y_true, y_pred, sample_weight, options, from_logits, ignore_class)


@loss_function
def auc_loss(
    y_true: Tensor,
    y_pred: Tensor,
    sample_weight: Tensor = None,
    *,
    surrogate: str = "exponential",
    from_logits: bool = False,
    ignore_class: int | None = None,
) -> Tensor:
    """`AUCLoss` as a function. Returns a float32 scalar for the whole batch.

    >>> round(float(auc_loss([1, 1, 0, 0, 0], [2.0, 0.5, 1.0, 0.0, -1.0])), 4)
    0.5052
    """
    return _loss(y_true, y_pred, sample_weight, _uniform(surrogate), from_logits, ignore_class)


class _MeanOverPairs(BatchLoss):
    """A pairwise loss has no value for each row, so it accepts only the mean reductions."""

    def __init__(
        self, function: Any, name: str, dtype: Any, reduction: str, **options: Any
    ) -> None:
        check_choice("reduction", reduction, MEANS)
        super().__init__(function, name, dtype, **options)
        self.reduction = reduction


@keras.saving.register_keras_serializable("tfwpl")
class WPLoss(_MeanOverPairs):
    """The weighted pairwise loss of Yao, Xu, Yan and Wang (2020).

    For each positive i and negative j of a batch, with scores s and sample weights w:

        d = s_i - s_j
        a = w_i w_j exp(h / temperature) / (the sum of the same over all pairs)
        loss = sum of a * surrogate(d)

    Scores are `(batch,)` or `(batch, ..., labels)`. Labels have the same shape (0/1, -1/+1,
    booleans or soft) or are one class id a row. Each score column is a one-vs-rest problem, and the
    loss is the mean over the columns that have a pair. With no pair it is 0: if that is common,
    which `tfwpl.metrics.PairlessBatches` shows, train on `tfwpl.balanced_batches`.

    Its scores are not probabilities. To replace cross-entropy, use `CalibratedWPLoss`.

    Args:
        surrogate: "exponential", "logistic", "hinge" or "squared_hinge".
        weighting: h is -d for "margin", surrogate(d) for "loss", and -surrogate(d) for
            "as_printed", the paper's formula, which favours the easy pairs.
        temperature: Lower values give the hardest pairs more of the weight.
        detach_weights: Whether to treat the shares `a` as constants in the gradient.
        from_logits: Whether to pass the scores through a sigmoid first. Otherwise they are used
            as they come. Give a softmax head's probabilities, not its logits.
        ignore_class: A label value, such as 255 or -100, that marks the entries to leave out.
    """

    def __init__(
        self,
        *,
        surrogate: str = "exponential",
        weighting: str = "margin",
        temperature: float = 1.0,
        detach_weights: bool = False,
        from_logits: bool = False,
        ignore_class: int | None = None,
        reduction: str = MEAN,
        name: str = "wp_loss",
        dtype: Any = None,
    ) -> None:
        options = _options(surrogate, weighting, temperature, detach_weights)
        check_flag("from_logits", from_logits)
        super().__init__(
            wp_loss,
            name,
            dtype,
            reduction,
            **options._asdict(),
            from_logits=bool(from_logits),
            ignore_class=ignore_class,
        )


@keras.saving.register_keras_serializable("tfwpl")
class AUCLoss(_MeanOverPairs):
    """The mean of `surrogate(s_i - s_j)` over the batch's positive-negative pairs.

    This is `WPLoss` with equal shares, and it takes the same shapes.
    """

    def __init__(
        self,
        *,
        surrogate: str = "exponential",
        from_logits: bool = False,
        ignore_class: int | None = None,
        reduction: str = MEAN,
        name: str = "auc_loss",
        dtype: Any = None,
    ) -> None:
        check_choice("surrogate", surrogate, SURROGATES)
        check_flag("from_logits", from_logits)
        super().__init__(
            auc_loss,
            name,
            dtype,
            reduction,
            surrogate=surrogate,
            from_logits=bool(from_logits),
            ignore_class=ignore_class,
        )
