"""A model's figures for each period of its held-out rows."""

from typing import Any

import numpy as np

from tfwpl.data.periods import time_text
from tfwpl.decisions.figures import mean_defined, summarise
from tfwpl.rows.features import Feature, Kind
from tfwpl.store.record import Scored

_MOST_PERIODS, _POSITIVES_A_PERIOD = 12, 10
_CALENDAR = ("D", "W", "M", "3M", "Y")


def _period_numbers(time: Feature, times: np.ndarray, most: int) -> np.ndarray:
    """Days, weeks, months, quarters or years if some of those suit, and else equal parts."""
    for unit in _CALENDAR if time.kind == Kind.DATE else ():
        from_monday = 3 * 86_400 * (unit == "W")  # NumPy's weeks begin on Thursdays.
        starts = (times + from_monday).astype(np.int64).astype("M8[s]").astype(f"M8[{unit}]")
        distinct, numbers = np.unique(starts, return_inverse=True)
        if 1 < len(distinct) <= most:
            return numbers
    edges = np.quantile(times, np.linspace(0, 1, min(most, 6), endpoint=False)[1:])
    return np.unique(np.searchsorted(edges, times), return_inverse=True)[1]


def figures_by_period(
    time: Feature,
    times: np.ndarray,
    labels: list[str],
    scored: Scored,
    flags: np.ndarray,
    weights: np.ndarray,
) -> list[dict[str, Any]]:
    """Each figure is the mean over the labels for which it is defined in that period."""
    positives = scored.targets.any(axis=1).sum()
    most = int(np.clip(positives // _POSITIVES_A_PERIOD, 2, _MOST_PERIODS))
    numbers, periods = _period_numbers(time, times, most), []
    for rows in (numbers == number for number in range(numbers.max() + 1)):
        targets, scores = (each[rows] for each in scored)
        figures = summarise(
            labels, targets, scores, [0.0] * len(labels), flags[rows], weights[rows]
        )
        period = {
            "from": time_text(time, times[rows].min()),
            "to": time_text(time, times[rows].max()),
        }
        sizes = {"rows": len(targets), "positives": int(targets.any(axis=1).sum())}
        means = {
            name: mean_defined(each[name] for each in figures["labels"].values())
            for name in ("precision", "recall")
        }
        periods.append(period | sizes | figures["macro"] | means)
    return periods
