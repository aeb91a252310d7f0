"""The network for tables."""
