"""The convolutional branch."""
