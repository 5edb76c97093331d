"""Tools for LangChain and LangGraph."""

from typing import Any

from toolrelay.adapters.adapter import Adapter, Arguments, ToolInvoker, needs_extra
from toolrelay.client.results import Result

with needs_extra("langchain"):
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, ToolException


class _RelayedTool(BaseTool):
    _invoker: ToolInvoker

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[Any, dict[str, Any]]:
        """As keywords, a function's own `config` or `run_manager` would be taken for LangChain's."""
        return (tool_input, tool_call_id), {}

    def _run(self, arguments: Arguments, call_id: str | None, config: RunnableConfig) -> str:
        return _content(self._invoker.call_blocking(self.name, arguments, call_id, config))

    async def _arun(self, arguments: Arguments, call_id: str | None, config: RunnableConfig) -> str:
        return _content(await self._invoker.call(self.name, arguments, call_id, config))


def _content(result: Result) -> str:
    if result.error:
        raise ToolException(result.content)  # Becomes a tool message whose status is "error".
    return result.content


def _make_tool(definition: dict[str, Any], invoker: ToolInvoker) -> BaseTool:
    tool = _RelayedTool(
        name=definition["name"],
        description=definition["description"],
        args_schema=definition["parameters"],
        handle_tool_error=True,
    )
    tool._invoker = invoker
    return tool


langchain_tools = Adapter(_make_tool)
