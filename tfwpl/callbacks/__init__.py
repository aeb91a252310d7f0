"""Callbacks for `model.fit`."""

from tfwpl.callbacks.calibrate import Calibrate

__all__ = ["Calibrate"]
