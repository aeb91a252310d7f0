"""The methods: each is a loss and a way to draw batches. All but "calibrated" are the paper's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from tfwpl import losses
from tfwpl.pairwise.problem import Tensor

if TYPE_CHECKING:
    from tfwpl.descent.settings import DescentSettings


class Method(NamedTuple):
    """`loss` takes the settings, the targets, the logits and each label's negatives a positive."""

    loss: Callable[["DescentSettings", Tensor, Tensor, Tensor], Tensor]
    sampler: str


def _wploss(settings: "DescentSettings", y: Tensor, logits: Tensor, _: Tensor) -> Tensor:
    return losses.wp_loss(
        y,
        logits,
        surrogate=settings.surrogate,
        weighting=settings.weighting,
        temperature=settings.temperature,
        from_logits=True,
    )


def _calibrated(settings: "DescentSettings", y: Tensor, logits: Tensor, _: Tensor) -> Tensor:
    return losses.calibrated_wp_loss(y, logits, from_logits=True)


def _auc(settings: "DescentSettings", y: Tensor, logits: Tensor, _: Tensor) -> Tensor:
    return losses.auc_loss(y, logits, surrogate=settings.surrogate, from_logits=True)


def _biased(settings: "DescentSettings", y: Tensor, logits: Tensor, imbalance: Tensor) -> Tensor:
    return losses.biased_cross_entropy(y, logits, positive_weight=imbalance, from_logits=True)


def _plain(settings: "DescentSettings", y: Tensor, logits: Tensor, _: Tensor) -> Tensor:
    return _biased(settings, y, logits, 1.0)


def _focal(settings: "DescentSettings", y: Tensor, logits: Tensor, imbalance: Tensor) -> Tensor:
    return losses.focal_loss(y, logits, positive_weight=imbalance, from_logits=True)


METHODS = {
    "wploss": Method(_wploss, "balanced"),
    "calibrated": Method(_calibrated, "shuffled"),
    "auc": Method(_auc, "balanced"),
    "ce": Method(_plain, "shuffled"),
    "biased": Method(_biased, "shuffled"),
    "focal": Method(_focal, "shuffled"),
    "recombination": Method(_plain, "recombination"),
}
