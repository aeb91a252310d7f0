"""Turning a row's features into the numbers that branches learn from."""
