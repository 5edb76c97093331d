"""Tools for the OpenAI Agents SDK."""

from typing import Any

from toolrelay.adapters.adapter import Adapter, ToolInvoker, needs_extra

with needs_extra("openai-agents"):
    from agents import FunctionTool, Tool
    from agents.tool_context import ToolContext


def _make_tool(definition: dict[str, Any], invoker: ToolInvoker) -> Tool:
    name = definition["name"]

    async def invoke(run: ToolContext[Any], arguments: str) -> str:
        return (await invoker.call(name, arguments, run.tool_call_id, run)).content

    return FunctionTool(name, definition["description"], definition["parameters"], invoke, definition["strict"])


# Strict wherever it can be, as that SDK's own tools are.
openai_agents_tools = Adapter(_make_tool, "responses", strict=True)
