"""A random forest on the features."""
