"""Estimators that were pickled in format 2 name these classes by this module."""

from tfwpl.store.record import Folded, Record, Scored

__all__ = ["Folded", "Record", "Scored"]
