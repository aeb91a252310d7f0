"""Training a blend of branches: the settings, the epoch loop and checkpoints."""
