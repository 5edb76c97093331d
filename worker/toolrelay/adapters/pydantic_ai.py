"""Tools for Pydantic AI."""

from typing import Any

from pydantic_core import SchemaValidator, core_schema

from toolrelay.adapters.adapter import Adapter, ToolInvoker, needs_extra

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext, Tool


def _make_tool(definition: dict[str, Any], invoker: ToolInvoker) -> Tool[Any]:
    name = definition["name"]

    async def invoke(run: RunContext[Any], /, **arguments: Any) -> str:
        return (await invoker.call(name, arguments, run.tool_call_id, run)).content

    tool = Tool.from_schema(invoke, name, definition["description"], definition["parameters"], takes_ctx=True)
    # Unchecked, arguments that are no object would end the run with a TypeError.
    tool.function_schema.validator = SchemaValidator(core_schema.dict_schema())
    return tool


pydantic_ai_tools = Adapter(_make_tool)
