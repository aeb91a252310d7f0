"""Ranking metrics, thresholds and calibration, for any model."""

from tfwpl.metrics.calibration import Calibration, calibrate
from tfwpl.metrics.pairless import PairlessBatches
from tfwpl.metrics.streaming import ROCAUC, AveragePrecision, BestF1
from tfwpl.metrics.thresholds import best_threshold

__all__ = [
    "ROCAUC",
    "AveragePrecision",
    "BestF1",
    "Calibration",
    "PairlessBatches",
    "best_threshold",
    "calibrate",
]
