"""How much of an encoder can be tuned in the time allowed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

RICHNESSES = (16, 8, 4)
_USUAL_TOKENS, _MOST_TOKENS, _TOKENS_A_LABEL = 256, 1024, 32
_LEAST_BATCH, _STEPS, _TOKENS_A_BATCH = 16, 400, 4096
_PADDED_TOKENS_A_BATCH = 32_768


class TuningPlan(NamedTuple):
    """A checkpoint lists these in order, so a new field goes last and has a default."""

    layers: int  # Tuned, from the top. With none, only the head is fitted.
    epochs: int
    tokens: int  # The most that are read of a text.
    richness: int = 0  # Of the draw of hard rows. With 0, every row is learnt in every epoch.
    batch_size: int = 0  # With 0, the run's.


class Speed(NamedTuple):
    """Seconds for one token to pass one block."""

    forward: float
    training: float


class Workload(NamedTuple):
    """The texts' lengths in tokens."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    folds: int
    depth: int
    cached: bool  # Whether the frozen layers are computed only once.
    chances: Mapping[int, np.ndarray] = {}  # By richness, each training row's in an epoch.
    refitted: tuple[np.ndarray, ...] = ()  # The texts of each further fit, of rows that have times.
    has_cascade: bool = False

    def drawn(self, plan: TuningPlan, epochs: int = 1) -> float:
        """The share of the training tokens that so many epochs meet."""
        chances = np.minimum(epochs * self.chances.get(plan.richness, np.ones(len(self.train))), 1)
        return float(np.average(chances, weights=np.minimum(self.train, plan.tokens)))

    def seconds(self, plan: TuningPlan, speed: Speed) -> float:
        train, validation, test, *refitted = (
            int(np.minimum(each, plan.tokens).sum()) for each in (*self[:3], *self.refitted)
        )
        share, met = self.drawn(plan), self.drawn(plan, plan.epochs) * train + validation
        learnt = train + sum(refitted)
        if self.folds:  # Each row is scored in one fit, and learnt in the others and the last.
            learnt, validation = learnt + train * (self.folds - 1), train
            # The fits choose other passages of a long text, about twice as many in all.
            met = train + plan.tokens * int((self.train > 2 * plan.tokens).sum())
        # The cascade passes about as many of the test texts as the draw does of the others.
        once = (test * (share if self.has_cascade else 1) + share * train) * self.depth
        if not plan.layers:
            return (once + (met - share * train) * self.depth) * speed.forward
        frozen, each_epoch = self.depth - plan.layers, share * learnt + validation
        once += frozen * (met - share * train if self.cached else plan.epochs * each_epoch)
        each_layer = share * learnt * speed.training + validation * speed.forward
        return once * speed.forward + plan.epochs * plan.layers * each_layer

    def batch_size(self, plan: TuningPlan, replicas: int, padded: int | None) -> int:
        """Few rows need small batches, to make enough steps. So do long texts, to fit in memory.

        Where padding is kept, `padded` is the most tokens that it makes of a text.
        """
        rows = float(np.sum(self.chances.get(plan.richness, len(self.train))))
        for_steps = max(plan.epochs * rows / _STEPS, _LEAST_BATCH)
        for_memory = _TOKENS_A_BATCH / np.minimum(self.train, plan.tokens).mean()
        if padded:
            for_memory = _PADDED_TOKENS_A_BATCH / padded
        return int(max(min(for_steps, replicas * for_memory), 2 * replicas))


def wanted_tokens(lengths: np.ndarray, labels: int) -> int:
    """Each label of a long document may have its evidence in a passage of its own."""
    if np.median(lengths) <= _MOST_TOKENS:
        return _USUAL_TOKENS
    return int(np.clip(_TOKENS_A_LABEL * labels // 128 * 128, _USUAL_TOKENS, _MOST_TOKENS))


def best_first(depth: int, tokens: int) -> list[TuningPlan]:
    """Easy rows go first. The top two layers give most of the gain, so tokens go before those."""
    rich, usual, thin = RICHNESSES
    whole = [(depth, 4, 2 * tokens, 0), (depth, 4, 2 * tokens, rich), (depth, 4, tokens, rich)]
    whole += [(depth, 4, tokens, usual), (depth, 3, tokens, usual)]
    fewer_layers = [(layers, 3, tokens, thin) for layers in range(depth, min(depth, 2) - 1, -1)]
    half = tokens // 2
    top_only = [(2, 2, tokens, thin), (2, 3, half, thin), (2, 2, half, thin), (1, 2, half, thin)]
    head_only = [(0, 1, tokens // part, thin) for part in (1, 2, 4)]
    if tokens > 2 * _USUAL_TOKENS:  # With fewer passages, some labels would have none to go by.
        top_only, head_only = top_only[:1], [(0, 1, 3 * tokens // 2, thin), *head_only]
    return [TuningPlan(*plan) for plan in (*whole, *fewer_layers, *top_only, *head_only)]


def choose_plan(
    work: Workload, speed: Speed, seconds: float, plans: Sequence[TuningPlan]
) -> TuningPlan:
    """The first plan that fits, or else the cheapest."""
    fitting = (plan for plan in plans if work.seconds(plan, speed) <= seconds)
    return next(fitting, min(plans, key=lambda plan: work.seconds(plan, speed)))


def allowed_plans(
    wanted: Sequence[TuningPlan], fixed: Mapping[str, int], most: TuningPlan
) -> list[TuningPlan]:
    """`fixed` holds the fields that the user set, and `most` the limits of the others."""
    plans = [TuningPlan(*map(min, plan._replace(**fixed), most)) for plan in wanted]
    return [plan if plan.layers else plan._replace(epochs=1) for plan in plans]
