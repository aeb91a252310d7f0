"""What stands between a new model and going live: what it inherits, and the gate."""
