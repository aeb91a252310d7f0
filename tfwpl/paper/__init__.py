"""The paper's grid, its claims and its tables."""
