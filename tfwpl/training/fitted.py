"""A model in memory, with its held-out scores: what `fit` returns and `publish` takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from tfwpl.data.splits import Splits
from tfwpl.decisions.deciding import HeldOut
from tfwpl.models.blend import Blend
from tfwpl.rows import Rows
from tfwpl.training.progress import Progress

TEXT = tf.TensorSpec([None], tf.string, "text")


class Graph(NamedTuple):
    """`function` takes a tensor for each of `specs`, and returns "score" and any other outputs."""

    model: keras.Model
    function: Callable[..., dict[str, tf.Tensor]]
    specs: Sequence[tf.TensorSpec]
    row_shapes: Sequence[tuple[int, ...]]  # Of real inputs, for making up warm-up requests.

    @classmethod
    def of_texts(cls, model: keras.Model) -> Self:
        return cls(model, lambda texts: {"score": model(texts)}, [TEXT], [()])

    @property
    def takes_text(self) -> bool:
        return list(self.specs) == [TEXT] and self.specs[0].name == TEXT.name


class TrainingDetails(NamedTuple):
    """What is known only of a model that tfwpl trained."""

    blend: Blend
    progress: Progress
    test: HeldOut  # Where there are no test texts, the validation or out-of-fold scores.
    test_rows: Rows
    splits: Splits
    validation_rows: Rows


@dataclass(frozen=True)
class Fitted:
    graph: Callable[[], Graph]  # Made on demand: a comparison publishes nothing.
    validation: HeldOut
    data: dict[str, Any]  # Where the rows came from.
    settings: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    trained: TrainingDetails | None = None

    @property
    def held_out(self) -> dict[str, HeldOut]:
        """By part. The last is the one to judge the model by."""
        return {
            "validation": self.validation,
            **({"test": self.trained.test} if self.trained else {}),
        }
