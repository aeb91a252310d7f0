"""Version folders for TF Serving: writing them, and loading them again."""
