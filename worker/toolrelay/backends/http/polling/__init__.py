"""Polling: following work that an API has accepted to its end."""
