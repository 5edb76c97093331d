"""The MCP back end, which loads the SDK only for its first call."""

import asyncio
import time
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, cast

from toolrelay.backends.base import Backend, Invocation
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.backends.http.target import HttpTarget
from toolrelay.backends.mcp.target import McpTarget
from toolrelay.core.outcomes import CallResult
from toolrelay.functions.target import Target

if TYPE_CHECKING:
    from toolrelay.backends.mcp.servers import Servers


class McpBackend(Backend):
    """Calls a server's tool, and turns its answer into a result."""

    target_type = McpTarget

    _servers: "Servers | None" = None

    def link(self, backends: Mapping[type[Target], Backend]) -> None:
        self._http = cast(HttpBackend, backends[HttpTarget])

    async def close(self) -> None:
        if self._servers:
            await self._servers.close()

    async def send(self, invocation: Invocation) -> CallResult:
        if not self._servers:
            started = time.monotonic()
            # Importing the SDK takes a second, in which other calls go on.
            module = await asyncio.to_thread(import_module, "toolrelay.backends.mcp.servers")
            invocation.send_state.postpone(time.monotonic() - started)
            self._servers = self._servers or module.Servers(self._http)
        return await self._servers.call_tool(invocation)
