"""Blending the logits of several branches into one model."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tfwpl.decisions.cascade import Cascade, choose_cascade
from tfwpl.models.branch import Branch, Effects
from tfwpl.models.cascade_layer import CascadeLayer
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
    further_shares: Sequence[Sequence[float]] = (),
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
        further = further_shares[place] if further_shares else ()
        best = max((*choices, *further), key=lambda share: quality(mixed(share)))
        shares.append(0.0 if is_on_trial and not earns(mixed(), mixed(best)) else best)
    return shares, quality(mixed())


@dataclass(frozen=True)
class Blend:
    branches: Mapping[str, Branch]
    shares: Sequence[float]
    exclusive: bool
    cascade: Cascade | None = None  # Which rows the costly branch is spared.

    @property
    def weights(self) -> dict[str, float]:
        """Each branch's part of the whole. They add up to 1."""
        weights = [1.0]
        for share in self.shares:
            weights = [*(weight * (1 - share) for weight in weights), share]
        return dict(zip(self.branches, weights, strict=True))

    @property
    def costly(self) -> str | None:
        """The branch that a cascade could spare: it has a share, but not the whole."""
        shared = (name for name, weight in self.weights.items() if 0 < weight < 1)
        return next((name for name in shared if self.branches[name].may_lose), None)

    def _parts(self, spared: str | None = None) -> tuple[list[str], list[float]]:
        """The branches that have a share, and their shares. The others would only cost time."""
        weights = {name: x for name, x in self.weights.items() if x and name != spared}
        if not spared:
            return list(weights), [share for share in self.shares if share]
        totals = itertools.accumulate(weights.values())
        shares = [weight / total for weight, total in zip(weights.values(), totals, strict=True)]
        return list(weights), shares[1:]

    def _cheap(self, logits: Callable[[str], np.ndarray]) -> np.ndarray:
        names, shares = self._parts(self.costly)
        return np.asarray(_mix(list(map(logits, names)), shares, False))

    def _with_costly(self, cheap: np.ndarray, costly: np.ndarray) -> np.ndarray:
        return cheap + self.weights[str(self.costly)] * (costly - cheap)

    def _as_scores(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(_mix([logits], [], self.exclusive))

    def choose_cascade(self, logits: Sequence[np.ndarray], targets: np.ndarray) -> Cascade | None:
        """From each branch's logits for the held-out rows."""
        if not self.costly:
            return None
        named = dict(zip(self.branches, logits, strict=True))
        whole = self._with_costly(cheap := self._cheap(named.__getitem__), named[self.costly])
        most_loss = self.branches[self.costly].may_lose
        return choose_cascade(targets, cheap, whole, self.exclusive, most_loss, self._as_scores)

    def _scores(self, logits: Callable[[str, np.ndarray | None], np.ndarray]) -> np.ndarray:
        """`logits` gives a branch's, for some rows or for all."""
        if not self.cascade:
            names, shares = self._parts()
            return np.asarray(_mix([logits(name, None) for name in names], shares, self.exclusive))
        cheap = self._cheap(lambda name: logits(name, None))
        costly, unsettled = cheap.copy(), np.flatnonzero(self.cascade.gates(cheap))
        if len(unsettled):
            costly[unsettled] = logits(str(self.costly), unsettled)
        return self._as_scores(self.cascade.logits(cheap, self._with_costly(cheap, costly)))

    def mix(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        named = dict(zip(self.branches, logits, strict=True))
        return self._scores(lambda name, some: named[name] if some is None else named[name][some])

    def scores(self, rows: Rows) -> np.ndarray:
        return self._scores(
            lambda name, some: self.branches[name].scores(rows if some is None else rows.take(some))
        )

    def keras_model(self, served: Sequence[Input]) -> keras.Model:
        """A model from the served inputs that the branches read to the blended logits."""
        inputs, spared = Inputs(served), self.costly if self.cascade else None
        names, shares = self._parts(spared)
        logits = [self.branches[name].graph(inputs) for name in names]
        if self.cascade and spared:
            own = Inputs([next(each for each in served if each.is_text)])
            costly = keras.Model(own.text, self.branches[spared].graph(own), dtype="float32")
            cascade = CascadeLayer(costly, self.weights[spared], self.cascade._asdict(), spared)
            logits, shares = [cascade([Mix(shares, False)(logits), inputs.text])], []
        model_inputs = inputs.text if served[0].is_text and not served[1:] else inputs.used
        return keras.Model(model_inputs, Mix(shares, self.exclusive)(logits), dtype="float32")

    def _weights_for(self, text: str) -> dict[str, float]:
        """A text that the cascade settles owes nothing to the costly branch."""
        weights = self.weights
        reads_features = any(branch.reads_features for branch in self.branches.values())
        if not self.cascade or reads_features:  # Without its features, that cannot be told.
            return weights
        cheap = self._cheap(lambda name: self.branches[name].scores(Rows.of([text])))
        gate, own = float(self.cascade.gates(cheap)[0]), weights[str(self.costly)]
        settled = (1 - gate) * self.cascade.slope / self.cascade.blend_slope / (1 - own)
        return {n: x * (gate if n == self.costly else gate + settled) for n, x in weights.items()}

    def explain(self, text: str, label: int) -> Effects:
        """What each span adds to the label's logit, before any softmax."""
        effects: defaultdict[tuple[int, int], float] = defaultdict(float)
        for name, weight in self._weights_for(text).items():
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
