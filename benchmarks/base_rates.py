"""Models trained at 20% positives and used at 1%: do their figures, budgets and estimates hold?

Usage: python benchmarks/base_rates.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from quapy.method.aggregative import ACC, EMQ
from service_tasks import DEVELOPMENT, IN_SERVICE, TASKS, enriched, task
from sklearn.linear_model import LogisticRegression
from text_sets import arguments

from tfwpl.console import verbosity
from tfwpl.data import split_corpus
from tfwpl.decisions.deciding import HeldOut, cross_fitted_flags, decide
from tfwpl.decisions.intervals import intervals
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.paper.tables import markdown_table
from tfwpl.readers.corpus import Corpus
from tfwpl.reports.base_rate_estimates import estimated_base_rates
from tfwpl.rows import Rows
from tfwpl.training.fit import fit
from tfwpl.training.leaks import with_fair_validation
from tfwpl.training.settings import make_settings

DRAWS, MOST_FRESH, UNLABELLED_ROWS = 30, 8_000, 5_000
TRAINING_ROWS = {"held out": 2_000, "cross-validated": 400}
BUDGET, COSTS, RATES = 0.02, (5, 25, 100), (0.002, 0.01, 0.05, 0.2)
Findings = Iterator[tuple[str, float]]


def scored(rows: Rows, count: int, seed: int) -> tuple[HeldOut, HeldOut, HeldOut]:
    """The validation, test and fresh rows of a `fast` model on an enriched draw."""
    train, rest = enriched(rows, count, seed)
    settings, truth = make_settings("fast", seed=seed), rest.targets[:, 0]
    negatives = np.random.default_rng(seed).permutation(np.flatnonzero(~truth))[:MOST_FRESH]
    rest = rest.take(np.append(np.flatnonzero(truth), negatives))
    splits = split_corpus(Corpus("task", ["yes"], train), **settings.splitting)
    fitted = with_fair_validation(fit(splits, settings))
    assert fitted.trained
    fresh = HeldOut(["yes"], rest.targets, fitted.trained.blend.scores(rest), (False,), True)
    return fitted.validation, fitted.trained.test, fresh


def in_service(fresh: HeldOut, values: np.ndarray) -> tuple[float, float]:
    """What the positives and the negatives add to the mean of `values`, at the real base rate."""
    truth = fresh.targets[:, 0]
    return IN_SERVICE * values[truth].mean(), (1 - IN_SERVICE) * values[~truth].mean()


def decisions(validation: HeldOut, test: HeldOut, fresh: HeldOut) -> Findings:
    def outcome(rates: dict[str, float], **point: Any) -> tuple[Any, dict[str, Any], float, float]:
        chosen = decide(validation, OperatingPoint(**point), rates)
        truth, scores, weights = test.targets[:, 0], test.scores[:, 0], test.weights(rates)[:, 0]
        flags = (
            cross_fitted_flags(test, chosen)[:, 0]
            if test is validation
            else scores >= chosen.thresholds[0]
        )
        reported = intervals(truth, scores, flags, test.groups, weights)
        return chosen, reported, *in_service(fresh, fresh.scores[:, 0] >= chosen.thresholds[0])

    at_rate = {"yes": IN_SERVICE}
    for name, rates in (("without", {}), ("with", at_rate)):
        chosen, reported, hits, alarms = outcome(rates)
        low, high = reported["precision"] or (0, 1)
        yield f"precision covered, {name}", low <= hits / (hits + alarms) <= high
        yield f"width, {name}", high - low
        probabilities = chosen.calibration(fresh.scores)[:, 0]
        yield f"probabilities' sum, {name}", sum(in_service(fresh, probabilities)) / IN_SERVICE
    for cost in COSTS:
        by_cost = outcome(at_rate, miss_cost=cost)[2:]
        costs = [cost * (IN_SERVICE - found) + false for found, false in (by_cost, (hits, alarms))]
        yield f"cost against F1's, K={cost}", costs[0] / costs[1]
    _, reported, hits, alarms = outcome(at_rate, flag_share=BUDGET)
    yield "share flagged", hits + alarms
    yield "share covered", reported["flag_share"][0] <= hits + alarms <= reported["flag_share"][1]


def estimates(held_out: HeldOut, fresh: HeldOut, seed: int) -> Findings:
    """The peers get the same held-out scores, through a logistic regression on them."""
    rng, truth, y = np.random.default_rng(seed), fresh.targets[:, 0], held_out.targets[:, 0] * 1
    line = LogisticRegression(C=1e4).fit(held_out.scores, y)
    peers = {"ACC": ACC(line, False, None), "EM": EMQ(line, False)}
    for peer in peers.values():
        peer.fit(held_out.scores, y)
    for rate in RATES:
        count = rng.binomial(UNLABELLED_ROWS, rate)
        sizes = ((truth, count), (~truth, UNLABELLED_ROWS - count))
        scores = fresh.scores[np.concatenate([rng.choice(np.flatnonzero(s), n) for s, n in sizes])]
        ours = estimated_base_rates(held_out, scores)["yes"]
        found = {"tfwpl": ours["estimate"], **{n: p.predict(scores)[1] for n, p in peers.items()}}
        for name, estimate in found.items():
            yield f"error, {name}", abs(estimate - rate)
            if rate == IN_SERVICE:
                yield f"error at 1%, {name}", abs(estimate - rate)
        yield "rate covered", ours["interval"][0] <= rate <= ours["interval"][1]
        if rate == IN_SERVICE:
            yield "rate's width at 1%", ours["interval"][1] - ours["interval"][0]


def measure(suite: Path, row: str, name: str) -> dict[str, float]:
    rows, found = task(suite, name), defaultdict(list)
    for seed in range(DRAWS):
        validation, test, fresh = scored(rows, TRAINING_ROWS[row], seed)
        held_out = test if test is validation else test + validation
        for figure, value in (
            *decisions(validation, test, fresh),
            *estimates(held_out, fresh, seed),
        ):
            found[figure].append(value)
    return {figure: float(np.mean(values)) for figure, values in found.items()}


def main() -> None:
    known = *TASKS, *DEVELOPMENT
    suite, results, rows, sets = arguments(__doc__, list(TRAINING_ROWS), known, tuple(TASKS))
    for row, name in itertools.product(rows, sets):
        with verbosity(False):
            results.fill(row, name, partial(measure, suite, row, name))
    cells = list(results.cells.values())
    lines = [[key, *(f"{cell[key]:.3g}" for cell in cells)] for key in list(cells[0])[2:]]
    print(markdown_table(["", *(f"{cell['set']}, {cell['row']}" for cell in cells)], lines))


if __name__ == "__main__":
    main()
