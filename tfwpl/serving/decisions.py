"""From scores to probabilities and decisions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfwpl.metrics.calibration import PROBABILITY_RANGE, Calibration, calibrate
from tfwpl.metrics.pooling import pooled_thresholds
from tfwpl.metrics.thresholds import OperatingPoint, search_threshold


@dataclass(frozen=True)
class Decisions:
    labels: list[str]
    thresholds: list[float]
    calibration: Calibration
    wanted: OperatingPoint
    exclusive: bool = False
    other_label: str | None = None  # Of two classes, the one that is not the output.

    def outputs(self, scores: tf.Tensor) -> dict[str, tf.Tensor]:
        """The served outputs. Each has the batch dimension, which REST's row format needs."""
        x = scores
        if np.any(self.calibration.of_probabilities):
            p = tf.clip_by_value(x, *PROBABILITY_RANGE)
            x = tf.where(self.calibration.of_probabilities, tf.math.log(p) - tf.math.log1p(-p), x)
        logits = x * self.calibration.slope + self.calibration.intercept
        outputs = {
            "score": scores,
            "probability": tf.sigmoid(logits),
            "decision": scores >= tf.constant(self.thresholds, tf.float32),
            "labels": tf.tile([self.labels], [tf.shape(scores)[0], 1]),
        }
        if self.exclusive:
            outputs["top_label"] = tf.gather(self.labels, tf.argmax(logits, axis=1))
        elif self.other_label is not None:
            outputs["top_label"] = tf.where(
                outputs["decision"][:, 0], self.labels[0], self.other_label
            )
        return outputs

    def as_json(self) -> dict[str, Any]:
        content = asdict(self)
        del content["wanted"]
        return {**content, "operating_point": self.wanted._asdict()}


def fit_decisions(
    labels: Sequence[str],
    targets: np.ndarray,
    scores: np.ndarray,
    wanted: OperatingPoint,
    *,
    our_logits: bool = False,
    calibration: Calibration | None = None,
    **classes: Any,
) -> tuple[Decisions, list[str]]:
    """Fit on validation data. Also returns a complaint for each label that misses `wanted`.

    `our_logits` says that the scores are a text CNN's, so that its labels share one scale.
    """
    calibration = calibration or calibrate(targets, scores, from_logits=our_logits or None)
    thresholds, complaints = [], []
    if our_logits and wanted.min_precision is None and wanted.min_recall is None:
        thresholds = pooled_thresholds(targets, scores, wanted.beta)
    else:
        for label, truth, column in zip(labels, targets.T, scores.T, strict=True):
            threshold, complaint = search_threshold(truth, column, wanted)
            thresholds.append(threshold)
            if complaint:
                complaints.append(f"On validation data for {label!r}: {complaint}")
    return Decisions(list(labels), thresholds, calibration, wanted, **classes), complaints
