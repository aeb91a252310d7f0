"""Estimating a label's share of unlabelled rows from their scores.

Any function g of the score has a mean over the new rows that lies between its means over held-out
negatives and positives, in proportion to the share. That is the ratio estimator of Vaz, Izbicki and
Stern (2019), and it needs no true calibration. The best g is the probability at a prior that the
samples' sizes set. It assumes that each class scores in service as it did when held out.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from tfwpl.decisions.calibration import calibrate_columns
from tfwpl.decisions.grouped_rows import design_effect

_DRAWS, _BINS, _WIDEST_LOG_ODDS = 2_000, 64, 16.0


class Prevalence(NamedTuple):
    estimate: float
    interval: tuple[float, float]


def _likeliest_share(log_ratios: np.ndarray) -> float:
    """Where Saerens's EM ends, if half a positive and half a negative are added to the rows."""

    def excess(log_odds: float) -> float:
        positives = special.expit(log_ratios + log_odds).sum()
        return (positives + 0.5) / (len(log_ratios) + 1) - special.expit(log_odds)

    return float(special.expit(optimize.brentq(excess, -_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)))


def _drawn_sums(values: np.ndarray, effect: float, rng: np.random.Generator) -> np.ndarray:
    """The values' sum and their count, in each draw of a Bayesian bootstrap."""
    bins = (np.sqrt(values) * (_BINS - 1)).astype(int)
    counts = np.bincount(bins)
    means, counts = np.bincount(bins, values)[counts > 0] / counts[counts > 0], counts[counts > 0]
    weights = rng.standard_gamma(counts / effect, (_DRAWS, len(counts)))
    return np.stack([weights @ means, weights.sum(axis=1)])


def estimate_prevalence(
    truth: np.ndarray,
    held_out: np.ndarray,
    new: np.ndarray,
    of_probabilities: bool = False,
    groups: np.ndarray | None = None,
) -> Prevalence:
    """From one label's held-out truth and scores, and the new rows' scores, with a 95% interval."""
    line = calibrate_columns(truth[:, None], held_out[:, None], (of_probabilities,))
    prior, positives, negatives = special.logit(truth.mean()), truth.sum(), (~truth).sum()
    before, now = (line.log_odds(each) - prior for each in (held_out, new))
    likeliest = _likeliest_share(now)
    of_positives = likeliest**2 / positives + likeliest / len(new)
    of_negatives = (1 - likeliest) ** 2 / negatives + (1 - likeliest) / len(new)
    before, now = (
        special.expit(each + np.log(of_positives / of_negatives)) for each in (before, now)
    )

    rng, effect = np.random.default_rng(0), design_effect(truth, held_out, groups)
    yes, no = (_drawn_sums(before[side], effect, rng) for side in (truth, ~truth))
    mixed, added = np.divide(*_drawn_sums(now, 1, rng)), rng.standard_exponential((2, _DRAWS))

    def shares(of_yes: np.ndarray, of_no: np.ndarray, if_unrelated: float) -> np.ndarray:
        found = (mixed - of_no) / np.maximum(of_yes - of_no, 1e-12)
        return np.where(of_yes > of_no, found, if_unrelated).clip(0, 1)

    # Each end allows for one more held-out row, which scores as wrongly as can be.
    with_alarm = (no[0] + added[0] * before.max()) / (no[1] + added[0])
    low = np.percentile(shares(np.divide(*yes), with_alarm, 0), 2.5)
    high = np.percentile(shares(yes[0] / (yes[1] + added[1]), np.divide(*no), 1), 97.5)
    counted = shares(np.divide(*yes), np.divide(*no), likeliest).mean()
    estimate = float((counted + likeliest) / 2)
    high = min(max(high, estimate, 3 / len(new)), 1)  # A share under 3 rows may well show none.
    return Prevalence(estimate, (float(min(low, estimate)), float(high)))
