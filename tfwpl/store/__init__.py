"""What a version folder stores beside its graph, and where versions lie. No TensorFlow."""
