"""The mathematics of pairwise losses, as pure tensor functions."""
