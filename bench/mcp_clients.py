"""MCP clients that cost next to nothing. The SDK's costs more than either server, and would be what is measured."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import orjson

from toolrelay.core.errors import ToolrelayError

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[Message]]
"""Gives the response to a request, and `{}` for a notification."""

WITH_SESSIONS, STATELESS = "2025-11-25", "2026-07-28"

_INITIALIZE = {"protocolVersion": WITH_SESSIONS, "clientInfo": {"name": "bench", "version": "1"}}
_ENVELOPE = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}


class McpClient:
    """A minimal MCP client, on either transport."""

    def __init__(self, send: Send, revision: str) -> None:
        self._send = send
        self._revision = revision
        self._ids = itertools.count(1)

    async def initialize(self, elicits: bool) -> None:
        if self._revision == WITH_SESSIONS:
            await self._request("initialize", _INITIALIZE | {"capabilities": {"elicitation": {}} if elicits else {}})
            await self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        await self._request("tools/list", {})

    async def call(self, name: str, arguments: Message) -> Message:
        return await self._request("tools/call", {"name": name, "arguments": arguments})

    async def _request(self, method: str, params: Message) -> Message:
        params = params | {"_meta": _ENVELOPE} if self._revision == STATELESS else params
        response = await self._send({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params})
        if "result" not in response:
            raise ToolrelayError(f"{method} was answered {response}")
        return response["result"]


@asynccontextmanager
async def over_pipes(server: asyncio.subprocess.Process) -> AsyncIterator[Send]:
    waiting: dict[int, asyncio.Future[Message]] = {}

    async def read() -> None:
        async for line in server.stdout:
            response = orjson.loads(line)
            waiting.pop(response["id"]).set_result(response)
        raise ToolrelayError("it ended early")

    async def send(message: Message) -> Message:
        server.stdin.write(orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))
        return await waiting.setdefault(message["id"], asyncio.Future()) if "id" in message else {}

    async with asyncio.TaskGroup() as tasks:
        reading = tasks.create_task(read())
        yield send
        reading.cancel()


@asynccontextmanager
async def over_http(url: str, revision: str) -> AsyncIterator[Send]:
    common_headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": revision,
    }

    async def send(message: Message) -> Message:
        headers = common_headers | {"Mcp-Method": message["method"]}
        if name := message.get("params", {}).get("name"):
            headers["Mcp-Name"] = name
        async with session.post(url, data=orjson.dumps(message), headers=headers) as response:
            body = await response.read()
        if session_id := response.headers.get("Mcp-Session-Id"):
            common_headers["Mcp-Session-Id"] = session_id
        is_stream = response.content_type == "text/event-stream"
        return orjson.loads(body.partition(b"data:")[2] if is_stream else body or b"{}")

    async with aiohttp.ClientSession() as session:
        yield send
