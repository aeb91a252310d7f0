"""One file for each command, which calls the other packages' steps in order."""
