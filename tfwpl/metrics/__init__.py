"""Ranking metrics, thresholds and calibration, for any model."""

from tfwpl.decisions.calibration import Calibration, calibrate
from tfwpl.decisions.thresholds import best_threshold
from tfwpl.metrics.pairless import PairlessBatches
from tfwpl.metrics.streaming import ROCAUC, AveragePrecision, BestF1

__all__ = [
    "ROCAUC",
    "AveragePrecision",
    "BestF1",
    "Calibration",
    "PairlessBatches",
    "best_threshold",
    "calibrate",
]
