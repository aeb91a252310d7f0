"""Gradient descent on token ids, for the branches that learn that way."""
