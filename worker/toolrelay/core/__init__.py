"""What every other package shares: calls, outcomes, errors, settings, exact JSON and the logger."""
