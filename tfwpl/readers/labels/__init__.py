"""From what a source says of its rows to their labels."""
