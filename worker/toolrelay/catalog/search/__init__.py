"""Finding functions by what they do."""
