"""Tool definitions, as a client hands them out."""

import warnings
from typing import Any, NamedTuple


class ToolrelayWarning(UserWarning):
    """The tools are not quite what was asked for: one cannot be strict, or there are more than the provider takes."""


class Definitions(NamedTuple):
    tools: list[Any]
    notes: list[str]


def warn_and_unwrap(definitions: Definitions) -> list[Any]:
    for note in definitions.notes:
        warnings.warn(note, ToolrelayWarning, stacklevel=3)
    return definitions.tools
