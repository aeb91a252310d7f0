"""A model in memory, with its held-out scores: what `fit` returns and `publish` takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from tfwpl.data.splits import Splits
from tfwpl.decisions.deciding import HeldOut
from tfwpl.rows import Rows
from tfwpl.training.progress import Progress

if TYPE_CHECKING:  # These load TensorFlow.
    from tfwpl.models.blend import Blend
    from tfwpl.models.graph import Graph


class TrainingDetails(NamedTuple):
    """What is known only of a model that tfwpl trained."""

    blend: "Blend"
    progress: Progress
    test: HeldOut  # Where there are no test texts, the validation or out-of-fold scores.
    test_rows: Rows
    splits: Splits
    validation_rows: Rows


@dataclass(frozen=True)
class Fitted:
    graph: Callable[[], "Graph"]  # Made on demand: a comparison publishes nothing.
    validation: HeldOut
    data: dict[str, Any]  # Where the rows came from.
    settings: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    trained: TrainingDetails | None = None

    @property
    def held_out(self) -> dict[str, HeldOut]:
        """The validation scores and, for a model that tfwpl trained, the test scores."""
        test = {"test": self.trained.test} if self.trained else {}
        return {"validation": self.validation, **test}
