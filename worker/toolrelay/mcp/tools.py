"""The server's list of tools."""

import asyncio
from typing import Any

from mcp import MCPError, types
from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged

from toolrelay.client.client import Client
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError

_POLL_INTERVAL = 1
_LIST_TIMEOUT = 5
_MAX_LIST_TIMEOUT = 300


class ToolList:
    """A cached list of the tools, which publishes its changes.

    Workers announce nothing, so it polls. Clients get the last answer, and never wait behind a backlog for it.
    """

    def __init__(self, client: Client) -> None:
        self.changes = InMemorySubscriptionBus()
        self._client = client
        self._tools: dict[str, Any] | None = None
        self._error = ""
        self._has_polled = asyncio.Event()

    async def current(self) -> dict[str, Any]:
        """The definitions by name."""
        await self._has_polled.wait()
        if self._tools is None:
            raise MCPError(types.INTERNAL_ERROR, self._error)
        return self._tools

    def input_schema(self, name: str) -> dict[str, Any] | None:
        return self._tools[name]["inputSchema"] if self._tools and name in self._tools else None

    async def watch_catalog(self) -> None:
        """Runs until it is cancelled."""
        seconds = _LIST_TIMEOUT
        while True:
            await self._poll(seconds)
            # With no worker, requests pile up in the queue. A late worker answers the one that still waits.
            seconds = min(2 * seconds, _MAX_LIST_TIMEOUT) if self._error else _LIST_TIMEOUT
            self._has_polled.set()
            await asyncio.sleep(_POLL_INTERVAL)

    async def _poll(self, seconds: float) -> None:
        try:
            listed = await self._client.definitions("mcp", timeout=seconds)
        except ToolrelayError as error:
            if self._error != str(error):
                logs.logger().warning("mcp.tools_unavailable", cause=str(error))
            self._error = str(error)
            return
        before = self._tools
        self._tools = {tool["name"]: tool for tool in listed.tools}
        self._error = ""
        if self._tools != before and self._has_polled.is_set():
            logs.logger().info("mcp.tools_changed", tools=len(self._tools))
            await self.changes.publish(ToolsListChanged())
