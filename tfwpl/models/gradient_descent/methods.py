"""The methods: each is a loss and a way to draw batches. All but "calibrated" are the paper's."""

from typing import Any, NamedTuple


class ScoredBatch(NamedTuple):
    """The tensors that a loss is given."""

    targets: Any
    logits: Any
    weights: Any  # One a row, or None.
    imbalance: Any  # Each label's ratio of negatives to positives, in all the training rows.


class Method(NamedTuple):
    loss: str  # The name of a function in `tfwpl.losses`.
    sampler: str
    settings: tuple[str, ...] = ()  # Those that the loss takes, by the same names.
    positive_weight: float | str | None = None  # A number, or "imbalance".


METHODS = {
    "wploss": Method("wp_loss", "balanced", ("surrogate", "weighting", "temperature")),
    "calibrated": Method("calibrated_wp_loss", "shuffled"),
    "auc": Method("auc_loss", "balanced", ("surrogate",)),
    "ce": Method("biased_cross_entropy", "shuffled", positive_weight=1.0),
    "biased": Method("biased_cross_entropy", "shuffled", positive_weight="imbalance"),
    "focal": Method("focal_loss", "shuffled", positive_weight="imbalance"),
    "recombination": Method("biased_cross_entropy", "recombination", positive_weight=1.0),
}
