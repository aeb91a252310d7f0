"""The protocol that every branch follows, and the context that it is given."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import keras
import numpy as np

from tfwpl.data.splits import Splits
from tfwpl.models.gradient_descent.settings import DescentSettings
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows

T = TypeVar("T")
Effects = dict[tuple[int, int], float]  # By a span's start and stop among the text's words.
NO_WORDS = "The training texts hold no words. Is the text column the right one?"


@dataclass(frozen=True)
class BranchContext:
    """What every branch of a run is given."""

    splits: Splits
    settings: DescentSettings
    strategy: Any
    vector_file: Path | None
    loss_weight: float  # The run's loss is the mean of its branches'.
    most_epochs: int | None
    dense_precision: str  # For a model that is all matrix products. Others take the settings'.
    folding: int  # The tokenizer's rules for spellings.
    exclusive: bool  # Whether the blend's logits go through a softmax.
    shared: dict[Hashable, Any] = field(default_factory=dict)
    public_texts: bool = False  # If so, a model may know words that only one text has.
    has_rivals: bool = False  # Whether the blend has several branches.

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Cache `make()` under `key`, for all the branches and runs on the same texts."""
        if key not in self.shared:
            self.shared[key] = make()
        return self.shared[key]

    def choosing_folds(self, started: Splits) -> list[Splits]:
        """For a branch that is fitted whole: the splits on which it chooses its own settings."""
        folds = [self.splits.fold(n) for n in range(len(self.splits.folds))]
        return folds or [started if len(started.validation) else self.splits]


class Epoch(NamedTuple):
    loss: float | None  # None for a branch that has no loss.
    steps: int


class Branch(Protocol):
    """One model of a blend. It owns its encoding of the rows, and its training.

    Attributes:
        scorer: Holds all the weights that scoring needs.
        notes: For the terminal and the report.
        fingerprints: Of outside inputs, by name. If one changes, a run cannot resume.
        least_epochs: The run does not stop early before these are done.
        most_epochs: After these it has nothing more to learn.
        reads_features: Whether its scores depend on the rows' features, once it is trained.
        batch_cost: Once started, how many batches of short texts take as long as one of its own.
        may_lose: For a costly branch of text alone: the AP that a cascade may give up to spare it.
        further_shares: Shares of the blend that it may get, besides the usual ones.
    """

    scorer: keras.Layer
    notes: Sequence[str] = ()
    fingerprints: Mapping[str, str | None] = {}
    least_epochs: int = 1
    most_epochs: float = math.inf
    batch_cost: float = 1.0
    reads_features: bool = False
    may_lose: float = 0.0
    further_shares: Sequence[float] = ()

    def __init__(self, context: BranchContext, options: Any) -> None: ...

    def prepare(self, plan: Any) -> Any:
        """Make any choice that another process might make differently, and return it as JSON.

        A resumed run is given that `plan` back, and a new run None.
        """
        return None

    def start(self, splits: Splits, seed: int) -> None:
        """Forget all training. `splits` is the context's, a fold of it, or has other labels."""

    def train_epoch(self, epoch: int) -> Epoch | None:
        """Train for epoch 1, 2, ... and bring `scorer` up to date. None if there is no more to do.

        The result may depend only on the seed, the epoch and `variables`, so that runs resume.
        """

    @property
    def variables(self) -> Sequence[keras.Variable]:
        """All that changes in training. A checkpoint holds these."""

    @property
    def scoring_variables(self) -> Sequence[keras.Variable]:
        """Those of `scorer` that are put back as they were at the best epoch."""
        return self.scorer.weights

    def finish(self) -> None:
        """Called once the epoch is chosen. The branch may now learn the validation rows too."""
        return None

    def record(self) -> Mapping[str, Any]:
        """What training chose, for the card."""
        return {}

    def scores(self, rows: Rows) -> np.ndarray:
        """Float32 logits, `(rows, labels)`."""

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        """The same logits from the served inputs, using registered layers and TF Serving's ops."""

    def explain(self, text: str, label: int) -> Effects:
        """What spans of `split_words(text)` add to the label's logit."""
        return {}
