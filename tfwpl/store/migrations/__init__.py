"""Converting what earlier releases stored, as it is opened. No other code knows their formats."""
