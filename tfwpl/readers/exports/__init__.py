"""Other tools' exports, one tool a file."""
