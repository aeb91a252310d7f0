"""Deciding which rows the cheap models of a blend can settle without its costly one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from tfwpl.decisions.figures import macro_average_precision
from tfwpl.decisions.shared_slope import fit_shared_slope, probabilities

# In the log of the doubt. Within it the costly model fades in, so that rounding moves no score far.
RAMP = 0.2
LEAST_DOUBT = 1e-30
_SHARES = np.geomspace(0.02, 0.9, 36)  # Of the rows, that may reach the costly model.
# Halving the time of serving is worth the whole allowance, or less if the AP is within this of 1.
_NEAR_PERFECT = 1 / 6
# The allowance shrinks to a share of what the costly model adds, but not under a share of itself.
_MOST_OF_GAIN, _LEAST_OF_ALLOWANCE = 0.25, 0.1
_COST_OF_CHEAP = 0.03  # Their time, as a share of the costly model's.
_MOST_SCORES = 2_000_000  # Beyond so many, a sample of the labels tells the loss.


class Cascade(NamedTuple):
    """Each list has one entry a label. Logits are those before any softmax."""

    slope: float  # With `shifts`, it calibrates the cheap models' logits.
    shifts: Sequence[float]
    weights: Sequence[float]  # Of each label's doubt: a rare label's AP hangs on few rows.
    cut: float  # A row whose doubt has a larger log reaches the costly model.
    blend_slope: float  # With `blend_shifts`, it calibrates the whole blend's logits.
    blend_shifts: Sequence[float]
    softmax: bool
    share: float = 1.0  # Of the held-out rows, that reach the costly model.
    loss: float = 0.0  # In their AP.

    def _calibrated(self, cheap: np.ndarray) -> np.ndarray:
        return self.slope * cheap.astype(np.float64) + self.shifts

    def log_doubts(self, cheap: np.ndarray) -> np.ndarray:
        logits = self._calibrated(cheap)
        if self.softmax:
            likely = probabilities(logits, True)
            # One less the top class's probability would be all rounding.
            is_top = np.arange(likely.shape[1]) == likely.argmax(axis=1)[:, None]
            others = np.where(is_top, (likely * ~is_top).sum(axis=1, keepdims=True), 1 - likely)
        else:
            likely, others = special.expit(logits), special.expit(-logits)
        return np.log((likely * others) @ np.array(self.weights) + LEAST_DOUBT)

    def gates(self, cheap: np.ndarray) -> np.ndarray:
        """For each row, from 0 if it is settled to 1 if the whole blend scores it."""
        return np.clip((self.log_doubts(cheap) - self.cut) / RAMP, 0, 1)

    def logits(self, cheap: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """A settled row gets the logits at which the blend has the cheap models' probabilities."""
        settled = (self._calibrated(cheap) - self.blend_shifts) / self.blend_slope
        return (settled + self.gates(cheap)[:, None] * (whole - settled)).astype(np.float32)


def _expected_precision(likely: np.ndarray, scores: np.ndarray) -> float:
    """About the AP to expect, if each row is a positive with its probability in `likely`."""
    ranked = np.take_along_axis(likely, np.argsort(-scores, axis=0), 0)
    precision = (1 + ranked.cumsum(axis=0) - ranked) / np.arange(1, len(ranked) + 1)[:, None]
    return float(np.mean((ranked * precision).sum(axis=0) / ranked.sum(axis=0)))


def choose_cascade(
    targets: np.ndarray,
    cheap: np.ndarray,
    whole: np.ndarray,
    softmax: bool,
    most_loss: float,
    as_scores: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Cascade | None:
    """The cascade for these held-out logits, or None if every row is worth the costly model.

    A few positives can make any cut look free. So the loss by the labels is averaged with the one
    that the blend's own probabilities lead one to expect, and both must be within the limit.
    """
    slope, shifts = fit_shared_slope(targets, cheap, softmax)
    blend_slope, blend_shifts = fit_shared_slope(targets, whole, softmax)
    weights = 1 / (targets.sum(axis=0) + 1)
    lines = shifts.tolist(), weights.tolist(), 0.0, blend_slope, blend_shifts.tolist()
    uncut = Cascade(slope, *lines, softmax)
    judged = slice(None, None, targets.size // _MOST_SCORES + 1)
    likely = probabilities(blend_slope * whole + blend_shifts, softmax)[:, judged] + 1e-12

    def figures(logits: np.ndarray) -> np.ndarray:
        scores = as_scores(logits)[:, judged]
        found = macro_average_precision(targets[:, judged], scores)
        return np.array([_expected_precision(likely, scores), found])

    of_whole, doubts = figures(whole), uncut.log_doubts(cheap)
    gain = float(np.mean(of_whole - figures(cheap)))
    most_loss = min(most_loss, max(_MOST_OF_GAIN * gain, _LEAST_OF_ALLOWANCE * most_loss))
    worth = most_loss * min((1 - of_whole.min()) / _NEAR_PERFECT, 1)

    def cost(share: float, loss: float) -> float:
        return loss + worth * np.log2(share + _COST_OF_CHEAP)

    best, lowest = None, cost(1.0, 0.0)
    for cut in np.quantile(doubts, 1 - _SHARES).tolist():
        cascade, share = uncut._replace(cut=cut), float(np.mean(doubts > cut))
        expected, found = of_whole - figures(cascade.logits(cheap, whole))
        loss = (expected + max(found, 0)) / 2
        if max(loss, found) <= most_loss and cost(share, loss) < lowest:
            best, lowest = cascade._replace(share=share, loss=float(found)), cost(share, loss)
    return best
