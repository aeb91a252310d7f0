"""The settings of gradient descent, which all the branches of a run share."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse

from tfwpl.batches.samplers import SAMPLERS
from tfwpl.errors import InputError, check_choice, check_integer, check_number
from tfwpl.models.gradient_descent.methods import METHODS, ScoredBatch

PRECISIONS = ("auto", "float32", "mixed_float16", "mixed_bfloat16")


@dataclass(frozen=True)
class DescentSettings:
    method: str = "wploss"
    sampler: str = "auto"
    surrogate: str = "exponential"
    weighting: str = "margin"
    temperature: float = 0.1
    batch_size: int = 64
    min_positives: int = 8
    learning_rate: float = 1e-3
    averaging: float = 0.5
    precision: str = "auto"

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("sampler", self.sampler, ("auto", *SAMPLERS))
        check_choice("precision", self.precision, PRECISIONS)
        check_number("temperature", self.temperature, above=0)
        if (self.surrogate, self.weighting) != ("exponential", "margin"):  # This loads Keras.
            resolve_name("tfwpl.losses:WPLoss")(surrogate=self.surrogate, weighting=self.weighting)
        check_integer("batch_size", self.batch_size, 2)
        check_integer("min_positives", self.min_positives, 1)
        check_number("learning_rate", self.learning_rate, above=0)
        check_number("averaging", self.averaging, at_least=0, below=1)
        if self.batches == "balanced" and self.min_positives >= self.batch_size:
            raise InputError(
                f"`batch_size` ({self.batch_size}) must be above `min_positives` "
                f"({self.min_positives}), to leave room for negatives."
            )

    @property
    def batches(self) -> str:
        return METHODS[self.method].sampler if self.sampler == "auto" else self.sampler

    @property
    def one_label_at_a_time(self) -> bool:
        return self.batches == "recombination"

    def loss(self, batch: ScoredBatch) -> Any:
        method = METHODS[self.method]
        options = {name: getattr(self, name) for name in method.settings}
        if weight := method.positive_weight:
            options["positive_weight"] = batch.imbalance if weight == "imbalance" else weight
        return resolve_name(f"tfwpl.losses:{method.loss}")(*batch[:3], from_logits=True, **options)

    def plan_epoch(self, targets: Any, seed: int, epoch: int) -> list[np.ndarray]:
        """An epoch's batches. They depend on the seed and the epoch alone, so a run can resume."""
        rng = np.random.default_rng([seed, epoch])
        sampler = SAMPLERS[self.batches]
        return sampler(sparse.csr_array(targets), self.batch_size, self.min_positives, rng)
