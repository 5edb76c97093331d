"""What toolrelay asks of MCP servers, whichever way it reaches them: to call a tool, and to list their tools."""

import asyncio
from functools import partial
from typing import TypeVar

import mcp_types as types
from mcp import MCPError

from toolrelay.backends.base import Invocation
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.backends.mcp import protocol
from toolrelay.backends.mcp.content import read_answer, read_protocol_error
from toolrelay.backends.mcp.http_calls import HttpServers
from toolrelay.backends.mcp.messages import Send
from toolrelay.backends.mcp.protocol import Handshake, Step
from toolrelay.backends.mcp.stdio_calls import StdioServers
from toolrelay.core.outcomes import CallResult

T = TypeVar("T")


class Servers:
    """All the MCP servers of an executor. Each method raises `CallFailed` or `TimeoutError`."""

    def __init__(self, http: HttpBackend) -> None:
        self._tokens = http.tokens
        self._by_url, self._by_command = HttpServers(http), StdioServers()

    async def close(self) -> None:
        await asyncio.gather(self._by_url.pool.close(), self._by_command.pool.close())

    async def call_tool(self, invocation: Invocation) -> CallResult:
        prepared, traceparent = invocation.prepared, invocation.envelope.traceparent
        call = partial(protocol.call_tool, prepared.function, prepared.request.arguments, traceparent)
        return await read_answer(*await self._run(invocation, call), invocation)

    async def list_tools(self, invocation: Invocation, cursor: str | None) -> tuple[str, types.ListToolsResult]:
        """The name that the invocation's server gives itself, and one page of its tools."""
        return await self._run(invocation, partial(protocol.list_tools, cursor))

    async def _run(self, invocation: Invocation, step: Step[T]) -> T:
        async def answered(send: Send, handshake: Handshake) -> T | MCPError:
            """To the limits and the breaker, a server's error is an answer like any other."""
            try:
                return await step(send, handshake)
            except MCPError as error:
                return error

        invocation.prepared.redactor.tokens = self._tokens.redactor
        servers = self._by_url if invocation.prepared.function.target.http else self._by_command
        answer = await servers.run(invocation, answered)
        if isinstance(answer, MCPError):
            raise await read_protocol_error(answer, invocation)
        return answer
