"""Thresholds, calibration, figures and intervals: arrays in, numbers out."""
