"""The tools that toolrelay answers itself."""
