"""Signing in: one flow for each scheme."""
