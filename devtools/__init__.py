"""Tools for work on toolrelay. They are not in the wheel."""
