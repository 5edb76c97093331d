"""Faults under load, and a checker that compares the API's own record with the replies."""
