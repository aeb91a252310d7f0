"""Any number of branches as one model."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tfwpl.models.branch import Branch, Effects
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.pairwise.problem import Tensor

# A tie goes to the first. Two branches always both count, which steadies a small validation set.
_SECOND_SHARES = (0.5, 0.3, 0.7, 0.85, 0.15, 0.95)
_LATER_SHARES = (0.3, 0.15, 0.0, 0.5, 0.7, 0.85, 0.95)


def _mix(logits: Sequence[Tensor], shares: Sequence[float], exclusive: bool) -> Tensor:
    mixed = ops.convert_to_tensor(logits[0])
    for each, share in zip(logits[1:], shares, strict=True):
        mixed += share * (each - mixed)
    return against_the_rest(mixed) if exclusive else mixed


@keras.saving.register_keras_serializable("tfwpl")
class Mix(keras.layers.Layer):
    """Each branch after the first takes its share of the logits mixed so far.

    If the labels are `exclusive`, the result is the log-odds of a softmax.
    """

    def __init__(self, shares: Sequence[float], exclusive: bool, name: str | None = None) -> None:
        super().__init__(name=name, dtype="float32")
        self.shares, self.exclusive = tuple(shares), exclusive

    def call(self, logits: Sequence[Tensor]) -> Tensor:
        return _mix(logits, self.shares, self.exclusive)

    def compute_output_shape(self, shapes: Sequence[Any]) -> Any:
        return shapes[0]

    def get_config(self) -> dict[str, Any]:
        return {"shares": list(self.shares), "exclusive": self.exclusive, "name": self.name}


def choose_shares(
    logits: Sequence[np.ndarray], exclusive: bool, quality: Callable[[np.ndarray], float]
) -> tuple[list[float], float]:
    """The shares with the highest `quality`, a branch at a time, and that quality."""
    shares: list[float] = []

    def tried(*more: float) -> float:
        chosen = [*shares, *more]
        return quality(np.asarray(_mix(logits[: len(chosen) + 1], chosen, exclusive)))

    while len(shares) < len(logits) - 1:
        qualities = {share: tried(share) for share in (_LATER_SHARES if shares else _SECOND_SHARES)}
        shares.append(max(qualities, key=qualities.__getitem__))
    return shares, qualities[shares[-1]] if shares else tried()


@dataclass(frozen=True)
class Blend:
    branches: Mapping[str, Branch]
    shares: Sequence[float]
    exclusive: bool

    @property
    def weights(self) -> dict[str, float]:
        """Each branch's part of the whole. They add up to 1."""
        weights = [1.0]
        for share in self.shares:
            weights = [*(weight * (1 - share) for weight in weights), share]
        return dict(zip(self.branches, weights, strict=True))

    def _counted(self) -> tuple[list[Branch], list[float]]:
        """Without the branches that have no share, which would only slow the model down."""
        weights, shares = self.weights, [share for share in self.shares if share]
        return [branch for name, branch in self.branches.items() if weights[name]], shares

    def mix(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        return np.asarray(_mix(logits, self.shares, self.exclusive))

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        branches, shares = self._counted()
        return np.asarray(_mix([each.scores(texts) for each in branches], shares, self.exclusive))

    def keras_model(self) -> keras.Model:
        """From raw strings to logits."""
        texts = keras.Input((), dtype="string", name="text")
        branches, shares = self._counted()
        logits = [branch.graph(texts) for branch in branches]
        return keras.Model(texts, Mix(shares, self.exclusive)(logits), dtype="float32")

    def explain(self, text: str, label: int) -> Effects:
        """Effects on the logit before labels are set against each other."""
        effects: defaultdict[tuple[int, int], float] = defaultdict(float)
        for name, weight in self.weights.items():
            for span, effect in self.branches[name].explain(text, label).items() if weight else ():
                effects[span] += weight * effect
        return {span: effect for span, effect in effects.items() if effect}
