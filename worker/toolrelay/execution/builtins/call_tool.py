"""The definition of `call_tool`. It never runs: admission turns its calls into those that they stand for."""

from functools import cache

from toolrelay.core.calls import CALL_TOOL
from toolrelay.execution.builtins.base import builtin_function
from toolrelay.functions.function import Function

_NAME = {"name": "name", "type": "string", "required": True, "description": "The tool's exact name"}
_AS_OBJECT = {"type": "object", "schema": {"additionalProperties": True}, "description": "As its parameters say"}
_AS_TEXT = {"type": "string", "description": "The JSON text of an object, as its parameters say"}


@cache
def call_tool_definition(*, takes_text: bool) -> Function:
    """Most strict modes cannot express a free-form object, so there the arguments are JSON text."""
    arguments = {"name": "arguments", "required": True, **(_AS_TEXT if takes_text else _AS_OBJECT)}
    description = "Runs a tool that find_tools gave you, and gives its result."
    return builtin_function(CALL_TOOL, description, [_NAME, arguments])
