"""Dividing rows by their times, so that each held-out row is later than all that were learnt."""

import numpy as np
import pandas as pd

from tfwpl.errors import InputError
from tfwpl.rows import Rows
from tfwpl.rows.features import Feature, Kind

_FOLDED_SHARE, _LEAST_FOLDED_SHARE = 0.6, 0.2
_STRAY_SHARE = 0.005


def times_of(rows: Rows) -> np.ndarray:
    assert rows.times is not None
    return rows.times


def time_text(time: Feature, value: float) -> str:
    if time.kind != Kind.DATE:
        return f"{value:.15g}"
    return str(pd.Timestamp(np.datetime64(int(value), "s"))).removesuffix(" 00:00:00")


def are_later(rows: Rows, until: float | None) -> np.ndarray:
    """For each row, whether it is known to be from after that time."""
    if rows.times is None or until is None:
        return np.zeros(len(rows), bool)
    return rows.times > until


def in_time_order(rows: Rows, time: Feature) -> Rows:
    """Refuses a stray time far in the future, after which no row would ever count as new."""
    times = times_of(rows := rows.take(np.argsort(times_of(rows), kind="stable")))
    usual = times[-2 - int(_STRAY_SHARE * len(times))]
    is_past = time.kind == Kind.DATE and times[-1] <= pd.Timestamp.now("UTC").timestamp()
    if times[-1] - usual > (usual - times[0]) / 2 > 0 and not is_past:
        raise InputError(
            f"{time.name!r} in row {rows.places[-1]} is {time_text(time, times[-1])}, and nearly "
            f"all other rows end by {time_text(time, usual)}. Correct it, or leave the row out."
        )
    return rows


def _cuts(rows: Rows, wanted: np.ndarray) -> np.ndarray:
    """For each wanted position among sorted rows, the nearest at which the time changes."""
    changes = np.flatnonzero(np.diff(times_of(rows))) + 1
    if not len(changes):
        raise InputError(
            "The time column has too few different times to learn, validate and test in turn. "
            "Give a finer one, or leave --time-column out."
        )
    return np.array([changes[np.abs(changes - each).argmin()] for each in wanted])


def hold_out_latest(rows: Rows, share: float) -> tuple[Rows, Rows]:
    """Split sorted rows into the rest and about that share. Rows of one time stay together."""
    (cut,) = _cuts(rows, np.array([len(rows) * (1 - share)]))
    return rows.take(np.arange(cut)), rows.take(np.arange(cut, len(rows)))


def forward_folds(rows: Rows, folds: int) -> list[np.ndarray]:
    """Consecutive periods of sorted rows. The earliest rows are in none, and are only learnt."""
    by_label = rows.flags.tocsc().sorted_indices()
    seconds = [own[:2].max(initial=0) for own in np.split(by_label.indices, by_label.indptr[1:-1])]
    latest = len(rows) * (1 - _LEAST_FOLDED_SHARE)
    start = max([len(rows) * (1 - _FOLDED_SHARE), *(n + 1 for n in seconds if n < latest)])
    cuts = np.unique(_cuts(rows, np.linspace(start, len(rows), folds, endpoint=False)))
    periods = np.split(np.arange(len(rows)), cuts)[:0:-1]
    # The first fold stops training early, so it is the latest of those with the most labels.
    return sorted(periods, key=lambda period: -rows.targets[period].any(axis=0).sum())
