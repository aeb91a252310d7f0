"""The linear branches, on TF-IDF."""
