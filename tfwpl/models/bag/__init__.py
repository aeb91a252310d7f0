"""Linear models on the TF-IDF of single words."""
