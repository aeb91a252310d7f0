"""Everything that decides how a model is trained."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from tfwpl.errors import InputError, check_choice, check_flag, check_integer, check_number, unknown
from tfwpl.losses import WPLoss
from tfwpl.models.text_cnn import CONVOLUTIONS

SAMPLER_OF_METHOD = {
    "wploss": "balanced",
    "calibrated": "shuffled",
    "auc": "balanced",
    "ce": "shuffled",
    "biased": "shuffled",
    "focal": "shuffled",
    "recombination": "recombination",
}
PRECISIONS = ("auto", "float32", "mixed_float16", "mixed_bfloat16")
STRATEGIES = ("none", "mirrored", "multi-worker")


@dataclass(frozen=True)
class Settings:
    """The defaults are the "default" preset. docs/training.md explains each."""

    method: str = "wploss"
    sampler: str = "auto"
    surrogate: str = "exponential"
    weighting: str = "margin"
    temperature: float = 0.1

    max_tokens: int = 512
    max_words: int = 50_000
    embedding_size: int = 300
    widths: tuple[int, ...] = (1, 2, 3)
    filters: int = 100
    hidden_units: int = 0
    dropout: float = 0.5
    word_dropout: float = 0.1
    bag_of_words: bool = True
    softmax: bool = True

    epochs: int | None = None
    patience: int = 2
    batch_size: int = 64
    min_positives: int = 8
    learning_rate: float = 1e-3
    averaging: float = 0.5
    seed: int = 0

    precision: str = "auto"
    convolution: str = "auto"
    strategy: str = "none"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():  # Neither Keras's seeds nor JSON take NumPy's.
            if isinstance(value, np.generic | np.ndarray):
                object.__setattr__(self, name, value.tolist())
        check_choice("method", self.method, SAMPLER_OF_METHOD)
        check_choice("sampler", self.sampler, ("auto", "balanced", "shuffled", "recombination"))
        check_choice("precision", self.precision, PRECISIONS)
        check_choice("convolution", self.convolution, CONVOLUTIONS)
        check_choice("strategy", self.strategy, STRATEGIES)
        check_flag("softmax", self.softmax)
        check_flag("bag_of_words", self.bag_of_words)
        WPLoss(surrogate=self.surrogate, weighting=self.weighting, temperature=self.temperature)
        for name in (
            "max_tokens",
            "max_words",
            "embedding_size",
            "filters",
            "patience",
            "min_positives",
        ):
            check_integer(name, getattr(self, name), 1)
        for name in ("hidden_units", "seed"):
            check_integer(name, getattr(self, name), 0)
        for name in ("dropout", "word_dropout", "averaging"):
            check_number(name, getattr(self, name), at_least=0, below=1)
        check_integer("batch_size", self.batch_size, 2)
        if self.epochs is not None:
            check_integer("epochs", self.epochs, 1)
        if not isinstance(self.widths, list | tuple) or not self.widths:
            raise InputError(f"`widths` must be a list of numbers. Received: {self.widths!r}")
        for width in self.widths:
            check_integer("widths", width, 1)
        object.__setattr__(self, "widths", tuple(map(int, self.widths)))
        check_number("learning_rate", self.learning_rate, above=0)
        if self.batches == "balanced" and self.min_positives >= self.batch_size:
            raise InputError(
                f"`batch_size` ({self.batch_size}) must be above `min_positives` "
                f"({self.min_positives}), to leave room for negatives."
            )

    @property
    def batches(self) -> str:
        return SAMPLER_OF_METHOD[self.method] if self.sampler == "auto" else self.sampler

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "widths": list(self.widths)}


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    # Kim's (2014) CNN, and nothing else.
    "paper": {
        "max_tokens": 128,
        "widths": (3, 4, 5),
        "filters": 100,
        "dropout": 0.5,
        "word_dropout": 0.0,
        "bag_of_words": False,
        "softmax": False,
        "temperature": 1.0,
        "learning_rate": 1e-3,
        "averaging": 0.0,
        "patience": 2,
    },
}


def make_settings(preset: str = "default", **changes: Any) -> Settings:
    check_choice("preset", preset, PRESETS)
    names = [field.name for field in fields(Settings)]
    for name in changes:
        if name not in names:
            raise unknown("setting", name, names)
    return Settings(**{**PRESETS[preset], **changes})
