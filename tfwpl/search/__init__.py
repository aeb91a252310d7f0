"""Finding a rare class in a pile of texts that has no labels."""
