"""The errors that a person reads. What a model reads is in `outcomes`."""


class ToolrelayError(Exception):
    """Something that a person has to mend. The message names the cause and the cure."""
