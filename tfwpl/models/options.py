"""Each branch's settings. They are apart from the branches, to be checked without TensorFlow."""

import os
from dataclasses import dataclass

from tfwpl.errors import InputError, check_choice, check_flag, check_integer, check_number
from tfwpl.models.gradient_descent.methods import METHODS
from tfwpl.text.limits import check_max_tokens

CONVOLUTIONS = ("auto", "packed", "conv1d")


@dataclass(frozen=True)
class WordOptions:
    max_tokens: int | None = None
    max_words: int = 50_000
    word_dropout: float = 0.0
    rare_words: bool = False

    def __post_init__(self) -> None:
        check_max_tokens(self.max_tokens)
        check_integer("max_words", self.max_words, 1)
        check_number("word_dropout", self.word_dropout, at_least=0, below=1)
        check_flag("rare_words", self.rare_words)


@dataclass(frozen=True)
class CnnOptions(WordOptions):
    embedding_size: int = 300
    widths: tuple[int, ...] = (1, 2, 3)
    filters: int = 100
    hidden_units: int = 0
    dropout: float = 0.5
    convolution: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("embedding_size", self.embedding_size, 1)
        check_integer("filters", self.filters, 1)
        check_integer("hidden_units", self.hidden_units, 0)
        check_number("dropout", self.dropout, at_least=0, below=1)
        check_choice("convolution", self.convolution, CONVOLUTIONS)
        if not isinstance(self.widths, list | tuple) or not self.widths:
            raise InputError(f"`widths` must be a list of numbers. Received: {self.widths!r}")
        for width in self.widths:
            check_integer("widths", width, 1)
        object.__setattr__(self, "widths", tuple(map(int, self.widths)))


@dataclass(frozen=True)
class LinearOptions:
    max_tokens: int | None = None
    linear_sample: bool = True
    passages: bool = True

    def __post_init__(self) -> None:
        check_max_tokens(self.max_tokens)
        check_flag("linear_sample", self.linear_sample)
        check_flag("passages", self.passages)


@dataclass(frozen=True)
class EncoderOptions:
    max_tokens: int | None = None
    encoder: str = "auto"
    time_limit: float = 16
    encoder_layers: int | None = None
    encoder_epochs: int | None = None
    encoder_tokens: int | None = None
    encoder_method: str = "ce"
    encoder_rate: float | None = None
    encoder_prompt: str | None = None
    encoder_files: bool = True
    encoder_passages: bool = True
    hard_rows: bool = True
    cascade_loss: float = 0.005

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, str | os.PathLike) or not os.fspath(self.encoder):
            raise InputError(f"`encoder` must be a name or a folder. Received: {self.encoder!r}")
        object.__setattr__(self, "encoder", os.fspath(self.encoder))
        check_max_tokens(self.max_tokens)
        check_number("time_limit", self.time_limit, above=0)
        if self.encoder_rate is not None:
            check_number("encoder_rate", self.encoder_rate, above=0)
        check_number("cascade_loss", self.cascade_loss, at_least=0, below=1)
        if not isinstance(self.encoder_prompt, str | None):
            raise InputError(f"`encoder_prompt` must be a text. Received: {self.encoder_prompt!r}")
        for name in ("encoder_files", "encoder_passages", "hard_rows"):
            check_flag(name, getattr(self, name))
        methods = [name for name in METHODS if METHODS[name].sampler != "recombination"]
        check_choice("encoder_method", self.encoder_method, methods)
        for name, value in self.fixed.items():
            check_integer(f"encoder_{name}", value, {"layers": 0, "epochs": 1, "tokens": 3}[name])

    @property
    def fixed(self) -> dict[str, int]:
        values = {name: getattr(self, f"encoder_{name}") for name in ("layers", "epochs", "tokens")}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class TableOptions:
    table_method: str = "calibrated"
    table_members: int = 8
    table_units: int = 96
    table_steps: int | None = None

    def __post_init__(self) -> None:
        check_choice("table_method", self.table_method, METHODS)
        check_integer("table_members", self.table_members, 1)
        check_integer("table_units", self.table_units, 1)
        if self.table_steps is not None:
            check_integer("table_steps", self.table_steps, 1)


@dataclass(frozen=True)
class ForestOptions:
    trees: int = 200

    def __post_init__(self) -> None:
        check_integer("trees", self.trees, 1)


@dataclass(frozen=True)
class SvmOptions:
    """C is no setting, since it is chosen on validation data."""

    rare_words: bool = False

    def __post_init__(self) -> None:
        check_flag("rare_words", self.rare_words)
