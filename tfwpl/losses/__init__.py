"""Losses for rare classes, as Keras classes and as functions for custom training loops."""

from tfwpl.losses.calibrated import CalibratedWPLoss, calibrated_wp_loss
from tfwpl.losses.pairwise import AUCLoss, WPLoss, auc_loss, wp_loss
from tfwpl.losses.pointwise import BiasedCrossEntropy, FocalLoss, biased_cross_entropy, focal_loss

__all__ = [
    "AUCLoss",
    "BiasedCrossEntropy",
    "CalibratedWPLoss",
    "FocalLoss",
    "WPLoss",
    "auc_loss",
    "biased_cross_entropy",
    "calibrated_wp_loss",
    "focal_loss",
    "wp_loss",
]
