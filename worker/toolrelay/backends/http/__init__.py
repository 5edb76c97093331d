"""Functions that are HTTP requests."""
