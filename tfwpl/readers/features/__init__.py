"""Choosing the columns that a model reads beside a text, and reading their values."""
