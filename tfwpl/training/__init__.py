"""Fitting the text CNN."""
