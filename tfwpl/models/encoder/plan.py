"""How much of an encoder can be tuned in the time allowed."""

from typing import NamedTuple

import numpy as np


class TuningPlan(NamedTuple):
    layers: int  # Tuned, from the top. With none, only the head is fitted.
    epochs: int
    tokens: int  # Where a text is cut.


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
    refitted: tuple[np.ndarray, ...] = ()  # The texts of each further fit, of rows that have times.

    def seconds(self, plan: TuningPlan, speed: Speed) -> float:
        train, validation, test = (int(np.minimum(each, plan.tokens).sum()) for each in self[:3])
        once = (train + validation + test) * self.depth * speed.forward
        if self.folds:  # Each row is scored in one fit, and learnt in the others and the last.
            train, validation = train * self.folds, train
        train += sum(int(np.minimum(each, plan.tokens).sum()) for each in self.refitted)
        frozen = 0 if self.cached else (self.depth - plan.layers) * (train + validation)
        forward = (validation * plan.layers + frozen) * speed.forward
        return once + plan.epochs * (train * plan.layers * speed.training + forward)


def _best_first(depth: int) -> list[TuningPlan]:
    """The top two layers give most of the gain, so texts are cut shorter before those go."""
    fewer_layers = [(layers, 3, 256) for layers in range(depth, min(depth, 2) - 1, -1)]
    top_only = [(2, 2, 256), (2, 3, 128), (2, 2, 128), (1, 2, 128)]
    head_only = [(0, 1, tokens) for tokens in (256, 128, 64)]
    return [TuningPlan(*plan) for plan in [(depth, 4, 256), *fewer_layers, *top_only, *head_only]]


def choose_plan(
    work: Workload, speed: Speed, seconds: float, fixed: dict[str, int], most: TuningPlan
) -> TuningPlan:
    """The best plan that fits, or else the cheapest. `fixed` holds the fields that the user set."""
    wanted = (plan._replace(**fixed) for plan in _best_first(work.depth))
    plans = [TuningPlan(*map(min, plan, most)) for plan in wanted]
    plans = [plan if plan.layers else plan._replace(epochs=1) for plan in plans]
    fitting = (plan for plan in plans if work.seconds(plan, speed) <= seconds)
    return next(fitting, min(plans, key=lambda plan: work.seconds(plan, speed)))
