"""Runs calls to their end, whatever becomes of the MCP request, and words their results as MCP does."""

import asyncio
from typing import Any, NamedTuple

from mcp import types

from toolrelay import logs
from toolrelay.client.client import CALL_ID, Client
from toolrelay.client.options import Options
from toolrelay.client.results import Reply
from toolrelay.errors import ToolrelayError
from toolrelay.outcomes import CallFailed, Outcome
from toolrelay.results.truncation import error_result


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


Running = asyncio.Task[Reply]


class Calls:
    def __init__(self, client: Client, options: Options) -> None:
        self._client = client
        self._options = options
        self._running: set[Running] = set()

    def start(self, call: ToolCall, approval: str | None = None) -> Running:
        running = asyncio.create_task(self._run(call, approval))
        self._running.add(running)
        running.add_done_callback(self._running.discard)
        return running

    async def finish(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def _run(self, call: ToolCall, approval: str | None) -> Reply:
        # Of the providers' formats, Anthropic's is nearest to MCP's: it has the error flag, and media as base64.
        block = {"type": "tool_use", "id": CALL_ID, "name": call.name, "input": call.arguments}
        try:
            return await self._client.answer(block, **self._options | {"approved": approval})
        except ToolrelayError as fault:
            raise CallFailed(Outcome.INVALID_MESSAGE, str(fault)) from None


async def reply_of(running: Running) -> Reply:
    """A cancelled request leaves the call running: cut off, a write would have no known outcome."""
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        running.add_done_callback(_log_abandoned)
        raise


def as_result(reply: Reply) -> types.CallToolResult:
    content = reply.messages["content"]
    block = types.TextContent(text=content) if isinstance(content, str) else _as_media(content[0])
    return types.CallToolResult(content=[block], is_error=reply.messages.get("is_error", False))


def as_error(failure: CallFailed) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=error_result(failure).content)], is_error=True)


def _as_media(block: dict[str, Any]) -> types.ContentBlock:
    mime_type, data = block["source"]["media_type"], block["source"]["data"]
    if block["type"] == "image":
        return types.ImageContent(mime_type=mime_type, data=data)
    pdf = types.BlobResourceContents(uri="toolrelay://result.pdf", mime_type=mime_type, blob=data)
    return types.EmbeddedResource(resource=pdf)


def _log_abandoned(running: Running) -> None:
    """Nobody else will hear how it ended."""
    if not running.cancelled() and not running.exception():
        result = running.result().results[0]
        logs.logger().warning("mcp.call_abandoned", function=result.name, outcome=result.outcome)
