"""Deciding: from held-out scores to thresholds and calibration."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from tfwpl.decisions.calibration import Calibration, calibrate_columns
from tfwpl.decisions.pooling import pooled_thresholds
from tfwpl.decisions.thresholds import OperatingPoint, search_threshold


@dataclass(frozen=True)
class HeldOut:
    """A model's scores, `(rows, labels)`, on rows that it did not learn from."""

    labels: list[str]
    targets: np.ndarray
    scores: np.ndarray
    of_probabilities: tuple[bool, ...]  # For each label; otherwise its scores are logits.
    shared_scale: bool  # A score means about the same for every label.
    exclusive: bool = False
    other_label: str | None = None  # Of two classes, the one that is not the output.


@dataclass(frozen=True)
class Decisions:
    labels: list[str]
    thresholds: list[float]
    calibration: Calibration
    exclusive: bool
    other_label: str | None
    operating_point: OperatingPoint
    complaints: list[str]  # One for each label that misses the operating point.

    def as_json(self) -> dict[str, Any]:
        content = {**asdict(self), "operating_point": self.operating_point._asdict()}
        del content["complaints"]
        return content


def decide(validation: HeldOut, point: OperatingPoint) -> Decisions:
    targets, scores = validation.targets, validation.scores
    thresholds, complaints = [], []
    if validation.shared_scale and point.min_precision is None and point.min_recall is None:
        thresholds = pooled_thresholds(targets, scores, point.beta)
    else:
        for label, truth, column in zip(validation.labels, targets.T, scores.T, strict=True):
            threshold, complaint = search_threshold(truth, column, point)
            thresholds.append(threshold)
            if complaint:
                complaints.append(f"On validation data for {label!r}: {complaint}")
    calibration = calibrate_columns(targets, scores, validation.of_probabilities)
    classes = validation.exclusive, validation.other_label
    return Decisions(validation.labels, thresholds, calibration, *classes, point, complaints)
