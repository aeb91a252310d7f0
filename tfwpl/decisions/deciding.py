"""Deciding: from held-out scores to thresholds and calibration."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from tfwpl.decisions.calibration import Calibration, calibrate_columns
from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.pooling import pooled_thresholds
from tfwpl.decisions.thresholds import OperatingPoint, describe_floors, search_threshold

ON_VALIDATION = "On validation data for "  # How each note on a threshold begins.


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
    complaints: tuple[str, ...] = ()  # One for each label that misses the operating point.
    assurances: tuple[str, ...] = ()  # Where there is a floor, each label's interval.

    def as_json(self) -> dict[str, Any]:
        content = {**asdict(self), "operating_point": self.operating_point._asdict()}
        del content["complaints"], content["assurances"]
        return content

    @classmethod
    def from_json(cls, card: Mapping[str, Any]) -> Self:
        return cls(
            card["labels"],
            card["thresholds"],
            Calibration(**card["calibration"]),
            card["exclusive"],
            card["other_label"],
            OperatingPoint(**card["operating_point"]),
        )

    def moved(
        self, targets: np.ndarray, scores: np.ndarray, point: OperatingPoint, shared_scale: bool
    ) -> Self:
        """With thresholds for `point`. A label that these rows cannot judge keeps its own."""
        judged = has_both_classes(targets)
        thresholds, complaints, assurances = np.array(self.thresholds, float), [], []
        if pooled := shared_scale and not point.floors:
            thresholds[judged] = pooled_thresholds(
                targets[:, judged], scores[:, judged], point.beta
            )
        for n, label in enumerate(self.labels):
            complaint: str | None = None
            if not judged[n]:
                complaint = "It needs both positives and negatives, so its threshold stays."
            elif not pooled:
                thresholds[n], complaint = search_threshold(targets[:, n], scores[:, n], point)
            if complaint:
                complaints.append(f"{ON_VALIDATION}{label!r}: {complaint}")
            if judged[n] and point.floors:
                found = describe_floors(targets[:, n], scores[:, n] >= thresholds[n], point)
                assurances.append(f"{ON_VALIDATION}{label!r}: {found}")
        return replace(
            self,
            thresholds=thresholds.tolist(),
            operating_point=point,
            complaints=tuple(complaints),
            assurances=tuple(assurances),
        )


def decide(validation: HeldOut, point: OperatingPoint) -> Decisions:
    labels, targets, scores = validation.labels, validation.targets, validation.scores
    calibration = calibrate_columns(targets, scores, validation.of_probabilities)
    classes = validation.exclusive, validation.other_label
    unset = Decisions(labels, [0.0] * len(labels), calibration, *classes, point)
    return unset.moved(targets, scores, point, validation.shared_scale)
