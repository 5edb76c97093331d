"""The errors that a person reads. What a model reads is in `outcomes`."""


class ToolrelayError(Exception):
    """An error that a person has to fix. The message names the cause and what to do."""
