"""The back end for functions that are written in Python."""
