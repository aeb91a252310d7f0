"""The linear branch: an SVM on words, pairs of words, and runs of characters."""
