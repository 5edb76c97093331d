"""The server's list of tools."""

import asyncio
from contextlib import suppress
from typing import Any

from mcp import MCPError, types
from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged
from mcp.types.methods import serialize_server_result

from toolrelay.client.approval_text import fetch_schema
from toolrelay.client.client import Client
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.formats.base import sdk_values
from toolrelay.formats.listing import ListingRequest

LIST_METHOD = "tools/list"

_POLL_INTERVAL = 1
_LIST_TIMEOUT = 5
_MAX_LIST_TIMEOUT = 300


class ToolList:
    """A cached list of the tools, which publishes its changes.

    Workers announce nothing, so it polls, and is sent the list only when that has a new revision.
    Clients get the last answer, and never wait behind a backlog for it.
    """

    def __init__(self, client: Client, *, search: bool = False) -> None:
        self.changes = InMemorySubscriptionBus()
        self._client = client
        self._request = ListingRequest("mcp", search=search)
        self._revision: str | None = None
        self._tools: dict[str, Any] | None = None
        self._as_sent: dict[str, list[Any]] = {}
        self._has_header_parameters = False
        self._error = ""
        self._has_polled = asyncio.Event()

    async def current(self) -> dict[str, Any]:
        """The definitions by name."""
        await self._has_polled.wait()
        if self._tools is None:
            raise MCPError(types.INTERNAL_ERROR, self._error)
        return self._tools

    async def as_sent(self, result: dict[str, Any], protocol_version: str) -> list[Any]:
        """The definitions for this result, with the keys that its version of the protocol knows."""
        tools = await self.current()
        if protocol_version not in self._as_sent:
            filled = result | {"tools": list(tools.values())}
            self._as_sent[protocol_version] = serialize_server_result(LIST_METHOD, protocol_version, filled)["tools"]
        return self._as_sent[protocol_version]

    def input_schema(self, name: str) -> dict[str, Any] | None:
        return self._tools[name]["inputSchema"] if self._tools and name in self._tools else None

    def schema_with_headers(self, name: str) -> dict[str, Any] | None:
        """For the SDK, which on each call searches the whole schema for parameters that are repeated in headers."""
        return self.input_schema(name) if self._has_header_parameters else None

    async def schema_to_show(self, name: str) -> dict[str, Any] | None:
        """Also of a function that is only found by search, or called through `call_tool`."""
        await self.current()
        with suppress(ToolrelayError):
            return self.input_schema(name) or await fetch_schema(self._client, name)
        return None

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
            listed = await self._client.listing(self._request, self._revision, timeout=seconds)
        except ToolrelayError as error:
            if self._error != str(error):
                logs.logger().warning("mcp.tools_unavailable", cause=str(error))
            self._error = str(error)
            return
        before, self._revision, self._error = self._tools, listed.revision, ""
        if listed.json is None:
            return
        self._tools = {tool["name"]: tool for tool in sdk_values(listed.json)}
        self._as_sent.clear()
        self._has_header_parameters = b'"x-mcp-header"' in listed.json
        if self._tools != before and self._has_polled.is_set():
            logs.logger().info("mcp.tools_changed", tools=len(self._tools))
            await self.changes.publish(ToolsListChanged())
