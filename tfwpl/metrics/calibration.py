"""Where pickles of a `Calibration` from format 1 look for the class."""

from tfwpl.decisions.calibration import Calibration, calibrate

__all__ = ["Calibration", "calibrate"]
