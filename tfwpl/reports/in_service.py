"""What happens to 1,000 rows in service, at the chosen threshold and at others."""

import math
from typing import Any, NamedTuple

import numpy as np

from tfwpl.decisions.proportions import with_odds_times

ROWS = 1_000
_LOWER_RATES, _RATES_SHOWN = (0.05, 0.01, 0.001, 1e-4, 1e-5, 1e-6), 3


class Slider(NamedTuple):
    stops: list[list[str]]  # The values of `FIELDS`, lowest cut first.
    chosen: int
    positives: str  # Among the 1,000.

    @property
    def shown(self) -> dict[str, str]:
        return dict(zip(FIELDS, self.stops[self.chosen], strict=True))


FIELDS = ("flagged", "right", "wrong", "missed", "threshold", "precision", "recall", "share")


def percent(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 3, fractional=False, trim='-')}%"


def threshold_slider(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, flags: np.ndarray, threshold: float
) -> Slider | None:
    """It stops at the positives' scores, where the trade-off changes, and at a few more.

    The chosen stop counts `flags`, so that it agrees with the reported figures.
    """
    if not truth.any():
        return None
    spread = [
        np.quantile(each, np.linspace(0, 1, count), method="lower")
        for each, count in ((scores[truth], 80), (scores, 20))
    ]
    cuts = np.unique(np.concatenate([*spread, [threshold]]).astype(scores.dtype))
    chosen, each_row = (
        int(np.searchsorted(cuts, scores.dtype.type(threshold))),
        ROWS / weights.sum(),
    )
    positives = float(truth.sum() * each_row)
    digits = max(0, math.ceil(-math.log10(positives / 20)))  # So that a few still show a change.

    def stop(cut: float, flagged: np.ndarray) -> list[str]:
        hits, alarms = (float(weights[flagged & side].sum() * each_row) for side in (truth, ~truth))
        right, wrong = round(hits, digits), round(alarms, digits)
        counts = right + wrong, right, wrong, max(round(positives, digits) - right, 0)
        precision = f"{hits / (hits + alarms):.3f}" if flagged.any() else "n/a"
        figures = (
            f"{cut:.3f}",
            precision,
            f"{hits / positives:.3f}",
            percent((hits + alarms) / ROWS),
        )
        return [*(f"{count:,.{digits}f}" for count in counts), *figures]

    stops = [stop(cut, flags if n == chosen else scores >= cut) for n, cut in enumerate(cuts)]
    return Slider(stops, chosen, f"{positives:,.{digits}f}")


def at_lower_rates(
    own: float, measured: float | None, interval: Any
) -> list[tuple[str, float, Any]]:
    """Precision and its interval at the same threshold, were positives rarer. Recall would stay."""
    found = []
    if measured is None or interval is None or not 0 < own < 1:
        return []
    for rate in [own, *[rate for rate in _LOWER_RATES if rate < own / 1.5][:_RATES_SHOWN]]:
        factor = rate / (1 - rate) * (1 - own) / own
        precision, *ends = with_odds_times(np.array([measured, *interval]), factor)
        found.append((percent(rate), precision, ends))
    return found
