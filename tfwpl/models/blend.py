"""Blending the logits of several branches into one model."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tfwpl.models.branch import Branch, Effects
from tfwpl.models.served_inputs import Inputs
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.pairwise.problem import Tensor
from tfwpl.rows import Rows
from tfwpl.rows.inputs import Input

# A tie goes to the first. Two branches always both count, which steadies a small validation set.
_SECOND_SHARES = (0.5, 0.3, 0.7, 0.85, 0.15, 0.95)
_LATER_SHARES = (0.3, 0.15, 0.0, 0.5, 0.7, 0.85, 0.95)
_PHRASES_EACH_WAY = 3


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
    logits: Sequence[np.ndarray],
    exclusive: bool,
    quality: Callable[[np.ndarray], float],
    read_features: Sequence[bool] = (),
    earns: Callable[[np.ndarray, np.ndarray], bool] = lambda before, after: True,
) -> tuple[list[float], float]:
    """Choose each branch's share in turn to maximise `quality`, and return that quality too.

    Beside branches of text, the first to bring in features gets a share only if it `earns` it.
    """
    shares: list[float] = []
    read_features = read_features or [False] * len(logits)

    def mixed(*more: float) -> np.ndarray:
        chosen = [*shares, *more]
        return np.asarray(_mix(logits[: len(chosen) + 1], chosen, exclusive))

    for place in range(1, len(logits)):
        has_features = any(itertools.compress(read_features, [1, *shares]))
        is_on_trial = read_features[place] and not has_features
        choices = _LATER_SHARES if shares else _SECOND_SHARES
        best = max(choices, key=lambda share: quality(mixed(share)))
        shares.append(0.0 if is_on_trial and not earns(mixed(), mixed(best)) else best)
    return shares, quality(mixed())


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

    def _with_a_share(self) -> tuple[list[Branch], list[float]]:
        """The branches that have a share, and their shares. The others would only cost time."""
        weights, shares = self.weights, [share for share in self.shares if share]
        return [branch for name, branch in self.branches.items() if weights[name]], shares

    def mix(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        return np.asarray(_mix(logits, self.shares, self.exclusive))

    def scores(self, rows: Rows) -> np.ndarray:
        branches, shares = self._with_a_share()
        return np.asarray(_mix([each.scores(rows) for each in branches], shares, self.exclusive))

    def keras_model(self, served: Sequence[Input]) -> keras.Model:
        """A model from the served inputs that the branches read to the blended logits."""
        inputs, (branches, shares) = Inputs(served), self._with_a_share()
        logits = Mix(shares, self.exclusive)([branch.graph(inputs) for branch in branches])
        model_inputs = inputs.text if served[0].is_text and not served[1:] else inputs.used
        return keras.Model(model_inputs, logits, dtype="float32")

    def explain(self, text: str, label: int) -> Effects:
        """What each span adds to the label's logit, before any softmax."""
        effects: defaultdict[tuple[int, int], float] = defaultdict(float)
        for name, weight in self.weights.items():
            for span, effect in self.branches[name].explain(text, label).items() if weight else ():
                effects[span] += weight * effect
        return {span: effect for span, effect in effects.items() if effect}

    def phrases(self, text: str, label: int) -> list[tuple[str, float]]:
        """The strongest phrases for the label, then the strongest against, none inside another."""
        from tfwpl.text.words import as_tensor, split_words  # `import tfwpl` needs no TensorFlow.

        if not text:
            return []
        words = [word.decode() for word in split_words(as_tensor([text])).values.numpy()]
        if not words:
            return []
        effects = self.explain(text, label)
        phrases = []
        for sign in (1, -1):
            shown: list[range] = []
            for span in sorted(effects, key=lambda span: -sign * effects[span]):
                overlaps = any(span[0] < other.stop and other.start < span[1] for other in shown)
                if sign * effects[span] > 0 and not overlaps and len(shown) < _PHRASES_EACH_WAY:
                    shown.append(range(*span))
                    phrases.append((" ".join(words[slice(*span)]), float(effects[span])))
        return phrases
