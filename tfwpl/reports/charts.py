"""The report's charts, as coordinates for its SVG template."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

_SIDE = 200
_CALIBRATION_EDGES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


class Chart(NamedTuple):
    title: str
    x_name: str
    y_name: str
    line: str
    dots: Sequence[tuple[float, float, str]] = ()  # With a tooltip each.
    chosen: tuple[float, float] | None = None
    diagonal: bool = False
    x_ends: tuple[str, str] = ("0", "1")
    y_ends: tuple[str, str] = ("0", "1")


def _place(x: float, y: float) -> tuple[float, float]:
    return round(float(x) * _SIDE, 1), round((1 - float(y)) * _SIDE, 1)


def _line(x: np.ndarray, y: np.ndarray) -> str:
    """At most one point a pixel, so a page's size does not depend on the test set's."""
    points = np.round(np.stack([x, 1 - y], axis=1) * _SIDE).astype(int)
    moved = np.concatenate([[True], np.diff(points, axis=0).any(axis=1)])
    return " ".join(f"{a},{b}" for a, b in points[moved])


def _calibration(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Chart:
    bins = np.digitize(probabilities, _CALIBRATION_EDGES)
    groups = [bins == value for value in np.unique(bins)]
    said, seen = (
        np.array([np.average(values[rows], weights=weights[rows]) for rows in groups])
        for values in (probabilities, truth)
    )
    dots = [
        (*_place(x, y), f"{rows.sum():,} rows: predicted {x:.1%}, observed {y:.1%}")
        for x, y, rows in zip(said, seen, groups, strict=True)
    ]
    return Chart("Calibration", "predicted", "observed", _line(said, seen), dots, diagonal=True)


def label_charts(
    truth: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    probabilities: np.ndarray,
    threshold: float,
) -> list[Chart]:
    if truth.all() or not truth.any():
        return []
    flagged = scores >= threshold
    precision, recall, _ = precision_recall_curve(
        truth, scores, sample_weight=weights, drop_intermediate=True
    )
    false_alarms, hits, _ = roc_curve(truth, scores, sample_weight=weights)
    found = flagged[truth].mean()
    steps = _line(np.repeat(recall, 2)[1:], np.repeat(precision, 2)[:-1])
    on_pr = _place(found, truth[flagged].sum() / weights[flagged].sum()) if flagged.any() else None
    on_roc = _place(np.average(flagged[~truth], weights=weights[~truth]), found)
    return [
        Chart("Precision and recall", "recall", "precision", steps, chosen=on_pr),
        Chart("ROC", "false positive rate", "recall", _line(false_alarms, hits), (), on_roc, True),
        _calibration(truth, probabilities, weights),
    ]


def learning_charts(history: Sequence[dict[str, Any]], best_epoch: int) -> list[Chart]:
    charts = []
    x = np.linspace(0, 1, len(history))
    for key, title in (
        ("loss", "Training loss"),
        ("validation_average_precision", "Validation AP"),
    ):
        values = np.array([epoch[key] for epoch in history])
        low, high = values.min(), values.max()
        y = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
        dots = [(*_place(x[n], y[n]), f"Epoch {n + 1}: {values[n]:.4f}") for n in range(len(x))]
        ends = ("1", str(len(history))), (f"{low:.3f}", f"{high:.3f}")
        charts.append(
            Chart(title, "epoch", "", _line(x, y), dots, dots[best_epoch - 1][:2], False, *ends)
        )
    return charts
