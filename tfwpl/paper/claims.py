"""Judging the paper's claims on the results."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from tfwpl.paper.grid import METHODS, RAREST_TOPICS, TOPICS
from tfwpl.paper.results import Results

Task = tuple[str, str]
RAREST_TASKS = [("reuters-paper", topic) for topic in RAREST_TOPICS]
ALL_TASKS = [(corpus, topic) for corpus, topics in TOPICS.items() for topic in topics]
_PAPER_GAINS = dict(zip(RAREST_TASKS, (0.128, 0.054, 0.046), strict=True))
HELD, NOT_HELD, NOISE, NOT_RUN = "held", "not held", "within noise", "not run"


def runs(results: Results, task: Task, method: str, figure: str) -> dict[int, float]:
    """A figure for each seed that was run."""
    return {cell.seed: row[figure] for cell, row in results.items() if cell[:3] == (*task, method)}


class Gap(NamedTuple):
    """A mean paired difference, and the half-width of its 95% t interval."""

    mean: float
    margin: float
    differences: Sequence[float]

    def verdict(self) -> str:
        """The verdict on the claim that the difference is above zero."""
        if not self.differences:
            return NOT_RUN
        return HELD if self.mean > self.margin else NOT_HELD if self.mean < -self.margin else NOISE

    def __str__(self) -> str:
        if not self.differences:
            return ""
        return f"{self.mean:+.3f}" + (f" ± {self.margin:.3f}" if np.isfinite(self.margin) else "")


def gap(
    results: Results,
    tasks: Sequence[Task],
    first: str,
    second: str,
    figure: str,
    *,
    by_seed: bool = False,
) -> Gap:
    """`first` less `second`: one difference a task, or with `by_seed` one a task and seed."""
    differences: list[float] = []
    for task in tasks:
        ours, theirs = (runs(results, task, method, figure) for method in (first, second))
        paired = [ours[seed] - theirs[seed] for seed in sorted(ours.keys() & theirs.keys())]
        differences += paired if by_seed or not paired else [float(np.mean(paired))]
    if len(differences) < 2:
        return Gap(sum(differences), np.inf, differences)
    margin = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return Gap(float(np.mean(differences)), float(margin), differences)


def _verdict_cell(found: Gap, evidence: str) -> str:
    return f"**{found.verdict()}**: {evidence} {found}" if found.differences else NOT_RUN


def _best_mean(results: Results, corpus: str, figure: str) -> str:
    tasks = [task for task in ALL_TASKS if task[0] == corpus]
    rivals = [method for method in METHODS if method != "wploss"]
    gaps = {rival: gap(results, tasks, "wploss", rival, figure) for rival in rivals}
    if not all(found.differences for found in gaps.values()):
        return NOT_RUN
    # The claim needs a lead over every rival, so the weakest verdict decides.
    order = [NOT_HELD, NOISE, HELD]
    rival = min(gaps, key=lambda name: (order.index(gaps[name].verdict()), gaps[name].mean))
    return _verdict_cell(gaps[rival], f"wploss − {rival}")


def _almost_every_task(results: Results, figure: str) -> str:
    differences = gap(results, ALL_TASKS, "wploss", "auc", figure).differences
    if not differences:
        return NOT_RUN
    wins = sum(difference > 0 for difference in differences)
    highest = stats.binomtest(wins, len(differences)).proportion_ci().high
    most = stats.binomtest(wins, len(differences), alternative="greater").pvalue < 0.05
    verdict = (
        HELD if most and wins >= 0.8 * len(differences) else NOT_HELD if highest < 0.8 else NOISE
    )
    return f"**{verdict}**: ahead on {wins} of {len(differences)}"


def _stated_gain(results: Results, task: Task, figure: str) -> str:
    found = gap(results, [task], "wploss", "auc", figure, by_seed=True)
    base = np.mean(list(runs(results, task, "auc", figure).values())) if found.differences else 0
    if not base:
        return NOT_RUN
    stated, mean, margin = _PAPER_GAINS[task], found.mean / base, found.margin / base
    verdict = NOT_HELD if mean + margin < stated else HELD if mean > margin else NOISE
    return f"**{verdict}**: {mean:+.1%}" + (f" ± {margin:.1%}" if np.isfinite(margin) else "")


def _slow(results: Results) -> str:
    extra = gap(results, ALL_TASKS, "recombination", "ce", "steps")
    if not extra.differences:
        return NOT_RUN
    steps = (runs(results, task, "ce", "steps") for task in ALL_TASKS)
    plain = np.mean([np.mean(list(by_seed.values())) for by_seed in steps if by_seed])
    return f"**{extra.verdict()}**: {1 + extra.mean / plain:.2f} times the steps of ce"


def judge_claims(results: Results, figure: str) -> dict[str, str]:
    """Each claim's verdict and evidence, under one kind of F1."""

    def lead(tasks: Sequence[Task], first: str, second: str, by_seed: bool = False) -> str:
        found = gap(results, tasks, first, second, figure, by_seed=by_seed)
        return _verdict_cell(found, f"{first} − {second}")

    return {
        "Plain cross-entropy is poor under extreme imbalance": lead(
            RAREST_TASKS, "wploss", "ce", True
        ),
        "Focal loss beats the biased CNN": lead(ALL_TASKS, "focal", "biased"),
        "Recombination is strong": lead(ALL_TASKS, "recombination", "ce"),
        "Recombination is slow": _slow(results),
        **{
            f"WPLoss has the best mean on {corpus}": _best_mean(results, corpus, figure)
            for corpus in TOPICS
        },
        "WPLoss beats AUCLoss on average": lead(ALL_TASKS, "wploss", "auc"),
        "WPLoss beats AUCLoss on almost every task": _almost_every_task(results, figure),
        **{
            f"WPLoss beats AUCLoss by {gain:.1%} on {task[1]}": _stated_gain(results, task, figure)
            for task, gain in _PAPER_GAINS.items()
        },
    }
