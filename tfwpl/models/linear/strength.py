"""Choosing an SVM's C on held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfwpl.decisions.calibration import platt
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.models.linear.features import Features
from tfwpl.models.linear.solver import Solver

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # The values of C.
_ALWAYS_TRIED = 3


class Chosen(NamedTuple):
    strength: float
    margins: np.ndarray  # Of the held-out rows of all the folds.
    solution: tuple[np.ndarray, np.ndarray, float]  # The first fold's.


def choose_strength(
    solvers: Sequence[Solver], held_out: Sequence[Features], targets: np.ndarray
) -> Chosen:
    """By the AP on all folds. Each has a solver and held-out rows, whose `targets` are stacked."""
    highest = -np.inf
    for tried, strength in enumerate(STRENGTHS, 1):
        lines = [solver.solve(strength) for solver in solvers]
        by_fold = zip(held_out, lines, strict=True)
        margins = np.vstack([x.times(kernel) + bias for x, (kernel, bias, _) in by_fold])
        if (precision := macro_average_precision(targets, margins)) >= highest:
            highest, best = precision, Chosen(strength, margins, lines[0])
        elif tried >= _ALWAYS_TRIED:
            break
    return best


def log_odds_line(targets: np.ndarray, margins: np.ndarray) -> tuple[float, float]:
    """The slope and the intercept that turn margins into log-odds, which is a blend's scale."""
    slope, intercept = platt(targets.ravel(), margins.ravel().astype(np.float64))
    return max(slope, 1.0), intercept
