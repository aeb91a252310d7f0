"""Drawing batches in which rare labels have positives."""
