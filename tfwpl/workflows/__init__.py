"""Whole jobs: the other packages' steps, in order."""
