"""Other programs' exports, one format a file. `annotations` and `votes` are what they share."""
