"""The tools on offer, and word of their changes."""

import asyncio
from typing import Any

from mcp import MCPError, types
from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged

from toolrelay.client.client import Client
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError

_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_TO_LIST = 5
_MAX_SECONDS_TO_LIST = 300


class ToolList:
    """Workers announce nothing, so it asks. Clients get the last answer, and never wait behind a backlog for it."""

    def __init__(self, client: Client) -> None:
        self.changes = InMemorySubscriptionBus()
        self._client = client
        self._tools: dict[str, Any] | None = None
        self._fault = ""
        self._has_looked = asyncio.Event()

    async def current(self) -> dict[str, Any]:
        """The definitions by name."""
        await self._has_looked.wait()
        if self._tools is None:
            raise MCPError(types.INTERNAL_ERROR, self._fault)
        return self._tools

    def input_schema(self, name: str) -> dict[str, Any] | None:
        return self._tools[name]["inputSchema"] if self._tools and name in self._tools else None

    async def watch_catalog(self) -> None:
        """Runs until it is cancelled."""
        seconds = _SECONDS_TO_LIST
        while True:
            await self._look(seconds)
            # With no worker, requests pile up in the queue. A late worker answers the one that still waits.
            seconds = min(2 * seconds, _MAX_SECONDS_TO_LIST) if self._fault else _SECONDS_TO_LIST
            self._has_looked.set()
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async def _look(self, seconds: float) -> None:
        try:
            listed = await self._client.definitions("mcp", timeout=seconds)
        except ToolrelayError as fault:
            if self._fault != str(fault):
                logs.logger().warning("mcp.tools_unavailable", cause=str(fault))
            self._fault = str(fault)
            return
        before, self._tools, self._fault = self._tools, {tool["name"]: tool for tool in listed.tools}, ""
        if self._tools != before and self._has_looked.is_set():
            logs.logger().info("mcp.tools_changed", tools=len(self._tools))
            await self.changes.publish(ToolsListChanged())
