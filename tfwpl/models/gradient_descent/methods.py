"""The methods: each is a loss and a way to draw batches. All but "calibrated" are the paper's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from tfwpl import losses
from tfwpl.pairwise.problem import Tensor

if TYPE_CHECKING:
    from tfwpl.models.gradient_descent.settings import DescentSettings


class ScoredBatch(NamedTuple):
    targets: Tensor
    logits: Tensor
    weights: Tensor  # One a row, or None.
    imbalance: Tensor  # Each label's negatives a positive, in all the training rows.


class Method(NamedTuple):
    loss: Callable[["DescentSettings", ScoredBatch], Tensor]
    sampler: str


def _wploss(settings: "DescentSettings", batch: ScoredBatch) -> Tensor:
    return losses.wp_loss(
        *batch[:3],
        surrogate=settings.surrogate,
        weighting=settings.weighting,
        temperature=settings.temperature,
        from_logits=True,
    )


def _calibrated(settings: "DescentSettings", batch: ScoredBatch) -> Tensor:
    return losses.calibrated_wp_loss(*batch[:3], from_logits=True)


def _auc(settings: "DescentSettings", batch: ScoredBatch) -> Tensor:
    return losses.auc_loss(*batch[:3], surrogate=settings.surrogate, from_logits=True)


def _biased(settings: "DescentSettings", batch: ScoredBatch) -> Tensor:
    return losses.biased_cross_entropy(
        *batch[:3], positive_weight=batch.imbalance, from_logits=True
    )


def _plain(settings: "DescentSettings", batch: ScoredBatch) -> Tensor:
    return _biased(settings, batch._replace(imbalance=1.0))


def _focal(settings: "DescentSettings", batch: ScoredBatch) -> Tensor:
    return losses.focal_loss(*batch[:3], positive_weight=batch.imbalance, from_logits=True)


METHODS = {
    "wploss": Method(_wploss, "balanced"),
    "calibrated": Method(_calibrated, "shuffled"),
    "auc": Method(_auc, "balanced"),
    "ce": Method(_plain, "shuffled"),
    "biased": Method(_biased, "shuffled"),
    "focal": Method(_focal, "shuffled"),
    "recombination": Method(_plain, "recombination"),
}
