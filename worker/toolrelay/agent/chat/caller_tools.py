"""`--tools`: the tools that the caller runs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolrelay.catalog import exports
from toolrelay.catalog.files import read_entries
from toolrelay.catalog.files.errors import errors_prefixed_with
from toolrelay.catalog.validation import check_tool
from toolrelay.client import sdk
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.text import suggestion
from toolrelay.formats import FORMATS, InvalidMessage
from toolrelay.formats.base import sdk_values
from toolrelay.functions.arguments import ArgumentValidator, read_arguments
from toolrelay.functions.fields import from_json_text
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.non_strict import non_strict_schema

ToolsSource = str | os.PathLike[str] | Sequence[Mapping[str, Any]]

_COLUMNS = ("name", "description", "parameters")


class CallerTool:
    """A tool that the model is offered and the caller runs. Chat only validates its arguments."""

    def __init__(self, tool: Tool, parameters: Any) -> None:
        self._tool = tool
        # A caller's JSON Schema goes to the model as written, open to further arguments if it is.
        is_schema = isinstance(parameters, dict) and parameters
        self._schema = {"properties": {}} | parameters | {"type": "object"} if is_schema else tool.schema
        try:
            self._checker = ArgumentValidator(self._schema)
        except ValueError as error:
            raise ValueError(f"is no valid JSON Schema: {str(error).splitlines()[0]}") from None

    def definition(self, format: str) -> Any:
        definition = FORMATS[format].define(self._tool, non_strict_schema(self._schema), strict=False)
        return sdk_values(exactjson.dumps(definition))

    def checked(self, arguments: str) -> dict[str, Any]:
        """The validated arguments. Raises `CallFailed`, so that the model fixes them before the caller sees them."""
        values, errors = self._checker.check(read_arguments(arguments))
        if errors:
            raise CallFailed(Outcome.INVALID_ARGUMENTS, " ".join(errors.values()))
        return values


def read_tools(source: ToolsSource | None) -> dict[str, CallerTool]:
    tools: dict[str, CallerTool] = {}
    with errors_prefixed_with(source if isinstance(source, str | os.PathLike) else "tools"):
        for number, entry in enumerate(_entries(source), 1):
            try:
                name, tool = _read_tool(entry)
            except ValueError as error:
                raise ToolrelayError(f"Tool {number}: {error}") from None
            if tools.setdefault(name, tool) is not tool:
                raise ToolrelayError(f"The name {name} is repeated. Keep one.")
    return tools


def _entries(source: ToolsSource | None) -> list[Any]:
    if isinstance(source, str | os.PathLike):
        return read_entries(Path(source), _COLUMNS)
    try:
        return list(exactjson.loads(sdk.to_json(source or [], "The list")))
    except InvalidMessage as error:
        raise ToolrelayError(str(error)) from None


def _read_tool(entry: Any) -> tuple[str, CallerTool]:
    if not isinstance(entry, dict):
        raise ValueError(f"it should be an object with {', '.join(_COLUMNS)}.")
    keys = {key.strip().lower(): value for key, value in exports.unwrap(entry).items()}
    keys = {"parameters": keys.pop("input_schema")} | keys if "input_schema" in keys else keys
    # Further columns are the owner's notes, but a misspelt one would leave a tool without its parameters.
    for column in keys.keys() - _COLUMNS:
        if meant := suggestion(column, set(_COLUMNS) - keys.keys()):
            raise ValueError(f"'{column}' is no column.{meant}")
    tool = check_tool({column: keys.get(column) for column in _COLUMNS})
    return tool.name, CallerTool(tool, from_json_text(keys.get("parameters") or None))
