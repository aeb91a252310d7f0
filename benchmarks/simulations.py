"""How often intervals hold the truth, and floors and the test of chance pass wrongly.

Scores are simulated, so the truth is known. It prints Markdown tables.

Usage: python benchmarks/simulations.py [--runs 1000]
"""

import argparse
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from tfwpl.decisions.candidate_thresholds import Cuts
from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.intervals import all_intervals
from tfwpl.decisions.operating_point import Floors, Rule
from tfwpl.decisions.paired_comparison import paired_comparison
from tfwpl.decisions.thresholds import choose_cut
from tfwpl.paper.tables import markdown_table

FIGURES = ("auc", "average_precision", "f1", "precision", "recall")
GAPS = (0.5, 1.5, 2.5, 4.0)  # Between the classes' mean scores, in standard deviations.


class World(NamedTuple):
    """Negatives score N(0, 1) and positives N(gap, 1). A group's rows share half the variance."""

    positives: int
    gap: float
    share: float = 0.05
    labels: int = 1
    group_size: int = 1

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count = round(self.positives / self.share / self.group_size)
        groups = np.repeat(np.arange(count), self.group_size)
        first = np.arange(count) < self.positives // self.group_size
        targets = np.stack([rng.permutation(first)[groups] for _ in range(self.labels)], axis=1)
        noise = rng.normal(size=(count, self.labels))[groups] + rng.normal(size=targets.shape)
        return targets, noise / 2**0.5 + self.gap * targets, groups

    def at(self, cut: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The true precision and recall."""
        recall, alarms = stats.norm.sf(cut - self.gap), stats.norm.sf(cut)
        return self.share * recall / (self.share * recall + (1 - self.share) * alarms), recall

    def truth(self, cut: float) -> dict[str, float]:
        precision, recall = self.at(cut)
        positives = self.gap + stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
        figures = (
            stats.norm.cdf(self.gap / 2**0.5),
            self.at(positives)[0].mean(),
            2 * precision * recall / (precision + recall),
            precision,
            recall,
        )
        return dict(zip(FIGURES, map(float, figures), strict=True))


def coverage(world: World, runs: int) -> dict[str, float]:
    rng, cut = np.random.default_rng(0), 1 + world.gap / 3
    truth, names = world.truth(cut), list(map(str, range(world.labels)))
    worse = world._replace(gap=world.gap / 1.25**0.5)
    change = worse.truth(cut)["average_precision"] - truth["average_precision"]
    held: dict[str, list[bool]] = {name: [] for name in (*FIGURES, "change in AP")}
    for _ in range(runs):
        targets, scores, groups = world.draw(rng)
        found = all_intervals(names, targets, scores, scores >= cut, groups)
        for name, ends in {**found["labels"]["0"], **found["macro"]}.items():
            if ends:
                held[name].append(ends[0] <= truth[name] <= ends[1])
        noisier = scores + rng.normal(0, 0.5, scores.shape)
        ends = paired_comparison(names, targets, scores, noisier, groups)["macro"]["interval"]
        held["change in AP"].append(ends[0] <= change <= ends[1])
    return {name: float(np.mean(each)) for name, each in held.items()}


def coverage_rows(runs: int) -> Iterator[list[str]]:
    shapes = [(n, 1, 1) for n in (3, 5, 10, 30, 100)] + [(5, 10, 1), (30, 10, 1), (60, 1, 6)]
    for positives, labels, size in shapes:
        worlds = (World(positives, gap, 0.05, labels, size) for gap in GAPS)
        found = [coverage(world, runs // min(labels, 4)) for world in worlds]
        lowest = (f"{min(each[name] for each in found):.1%}" for name in found[0])
        yield [str(positives), str(labels), str(size), *lowest]


def floor_rows(runs: int) -> Iterator[list[str]]:
    for figure, floor in (("precision", 0.8), ("precision", 0.95), ("recall", 0.9)):
        floors, column = Floors(**{figure: floor}), ("precision", "recall").index(figure)
        for positives, size in ((30, 1), (100, 1), (1_000, 1), (600, 6)):
            shown, wrong = np.zeros((2, len(GAPS)))
            rng = np.random.default_rng(0)
            for (n, gap), _ in itertools.product(enumerate(GAPS), range(runs)):
                world = World(positives, gap, 0.1, 1, size)
                targets, scores, groups = world.draw(rng)
                cuts = Cuts.of(targets[:, 0], scores[:, 0], groups)
                if (choice := choose_cut(cuts, Rule(1.0, floors, 0.9))).shown:
                    shown[n] += 1
                    wrong[n] += world.at(cuts.threshold(choice.cut))[column] < floor
            shares = f"{shown[-1] / runs:.1%}", f"{wrong.max() / runs:.1%}"
            yield [str(floors), str(positives), str(size), *shares]


def chance_rows(runs: int) -> Iterator[list[str]]:
    for positives, size in ((20, 1), (100, 1), (300, 6)):
        rng, row = np.random.default_rng(0), [str(positives), str(size)]
        for gap in (0.0, 0.5, 1.0):
            world = World(positives, gap, 0.1, 1, size)
            passed = [against_chance(*world.draw(rng)).is_better for _ in range(runs)]
            row.append(f"{np.mean(passed):.1%}")
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    runs = parser.parse_args().runs
    sizes = ["positives", "rows a group"]
    figures = ["ROC AUC", "AP", "F1", "precision", "recall", "change in AP"]
    for header, rows in (
        ([sizes[0], "labels", sizes[1], *figures], coverage_rows),
        (["floor", *sizes, "shown for the best model", "shown and false, at most"], floor_rows),
        ([*sizes, "passes at AUC 0.50", "at 0.64", "at 0.76"], chance_rows),
    ):
        print(markdown_table(header, list(rows(runs))), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
