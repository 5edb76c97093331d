"""The Model Context Protocol's tools. Its calls come over a transport of its own, never as a message."""

from typing import TYPE_CHECKING, Any

from toolrelay.formats.base import ToolFormat, name_and_description
from toolrelay.json_schema.keywords import Schema

if TYPE_CHECKING:  # Clients load this module, and have no use for functions.
    from toolrelay.functions.function import Function


class Mcp(ToolFormat):
    """The format `mcp`, which has tool definitions only."""

    name = "mcp"

    def define(self, function: "Function", schema: Schema, *, strict: bool) -> dict[str, Any]:
        hints = {"readOnlyHint": function.is_read_only, "idempotentHint": not function.is_write}
        return {**name_and_description(function), "inputSchema": schema, "annotations": hints}
