"""The paper's six methods and one more: each is a loss and a way to draw batches."""

import numpy as np

from tfwpl.data.samplers import balanced_epoch, recombined_epoch, shuffled_epoch
from tfwpl.errors import InputError
from tfwpl.losses import auc_loss, biased_cross_entropy, calibrated_wp_loss, focal_loss, wp_loss
from tfwpl.pairwise.problem import Tensor
from tfwpl.training.settings import Settings


def check_method(settings: Settings, labels: int) -> None:
    if settings.batches == "recombination" and labels > 1:
        raise InputError(
            f"Class recombination trains one label at a time, and there are {labels}. "
            "Choose one with --positive."
        )


def class_weights(targets: np.ndarray) -> np.ndarray:
    """Negatives over positives, for each label."""
    return ((~targets).sum(axis=0) / targets.sum(axis=0)).astype(np.float32)


def method_loss(
    settings: Settings, targets: Tensor, logits: Tensor, class_weight: Tensor
) -> Tensor:
    match settings.method:
        case "wploss":
            return wp_loss(
                targets,
                logits,
                surrogate=settings.surrogate,
                weighting=settings.weighting,
                temperature=settings.temperature,
                from_logits=True,
            )
        case "calibrated":
            return calibrated_wp_loss(targets, logits, from_logits=True)
        case "auc":
            return auc_loss(targets, logits, surrogate=settings.surrogate, from_logits=True)
        case "focal":
            return focal_loss(targets, logits, positive_weight=class_weight, from_logits=True)
        case method:
            weight = class_weight if method == "biased" else 1.0
            return biased_cross_entropy(targets, logits, positive_weight=weight, from_logits=True)


def plan_epoch(settings: Settings, targets: np.ndarray, epoch: int) -> list[np.ndarray]:
    """An epoch's batches. They depend on the seed and the epoch alone, so a run can resume."""
    rng = np.random.default_rng([settings.seed, epoch])
    if settings.batches == "balanced":
        return balanced_epoch(targets, settings.batch_size, settings.min_positives, rng)
    if settings.batches == "recombination":
        return recombined_epoch(targets[:, 0], settings.batch_size, rng)
    return shuffled_epoch(len(targets), settings.batch_size, rng)
