"""The running of tool calls, and their results in MCP's types."""

import asyncio
import shlex
import uuid
from contextlib import suppress
from typing import Any, NamedTuple

from mcp import types

from toolrelay.client.client import CALL_ID, Client
from toolrelay.client.options import Options
from toolrelay.client.results import Result, refused
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed, Media, Outcome
from toolrelay.formats.media import PDF, base64_size, captions, to_base64
from toolrelay.results.truncation import error_result

# A client hands an image on to its model, and a provider refuses the whole request for a larger one.
_MAX_IMAGE_BYTES = 5 * 2**20


class ToolCall(NamedTuple):
    """The name and arguments of a `tools/call` request."""

    name: str
    arguments: dict[str, Any]


CallTask = asyncio.Task[Result]


class CallRunner:
    """A runner that gives each call a task of its own, so that a write outlives a cancelled MCP request."""

    def __init__(self, client: Client, options: Options) -> None:
        self._client = client
        self._options = options
        self._running: dict[CallTask, str] = {}
        """The message id of each."""
        self._cancelling: set[asyncio.Task[None]] = set()

    def start(self, call: ToolCall, approval: str | None = None) -> CallTask:
        message_id = uuid.uuid4().hex
        running = asyncio.create_task(self._run(call, approval, message_id))
        self._running[running] = message_id
        running.add_done_callback(self._running.pop)
        return running

    async def result_of(self, running: CallTask) -> Result:
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            self.abandon(running)
            raise

    def abandon(self, running: CallTask) -> None:
        """Cancels the call by its id, so that the task still learns how it ended."""
        running.add_done_callback(_log_abandoned)
        if message_id := self._running.get(running):
            self._cancelling.add(cancelling := asyncio.create_task(self._cancel(message_id)))
            cancelling.add_done_callback(self._cancelling.discard)

    async def finish(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def _cancel(self, message_id: str) -> None:
        with suppress(ToolrelayError):  # The client has logged it.
            await self._client.cancel(message_id, actor=self._options.get("actor"))

    async def _run(self, call: ToolCall, approval: str | None, message_id: str) -> Result:
        message = {"id": CALL_ID, "name": call.name, "arguments": call.arguments, "with_media": True}
        try:
            result = (
                await self._client.answer(message, **self._options | {"approved": approval, "message_id": message_id})
            ).results[0]
        except ToolrelayError as error:
            raise CallFailed(Outcome.INVALID_MESSAGE, str(error)) from None
        return self._with_how_to_connect(result) if result.outcome is Outcome.AUTH_REQUIRED else result

    def _with_how_to_connect(self, result: Result) -> Result:
        """No web app stands between this server and its user."""
        error, actor = result.error or {}, self._options.get("actor") or {}
        flags = (word for key, name in actor.items() if name for word in ("--actor", f"{key}={name}"))
        command = shlex.join(["toolrelay", "connect", error["api"], *flags])
        how = f"Tell them to run `{command}` in a terminal, with this MCP server's --functions or --amqp-url."
        return refused(result, CallFailed(Outcome.AUTH_REQUIRED, f"{error['message']} {how}", api=error["api"]))


def as_result(result: Result) -> types.CallToolResult:
    blocks: list[types.ContentBlock] = [types.TextContent(text=result.content)]
    if result.media and (file := _as_media(result.media)):
        blocks = [file, *(types.TextContent(text=text) for text in captions(result.content, result.media))]
    return types.CallToolResult(content=blocks, is_error=result.error is not None)


def as_error(failure: CallFailed) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=error_result(failure).content)], is_error=True)


def _as_media(media: Media) -> types.ContentBlock | None:
    if media.mime_type == PDF:
        pdf = types.BlobResourceContents(uri="toolrelay://result.pdf", mime_type=PDF, blob=to_base64(media))
        return types.EmbeddedResource(resource=pdf)
    if base64_size(media) > _MAX_IMAGE_BYTES:
        return None
    return types.ImageContent(mime_type=media.mime_type, data=to_base64(media))


def _log_abandoned(running: CallTask) -> None:
    """Nobody else will hear how it ended."""
    if not running.cancelled() and not running.exception():
        result = running.result()
        logs.logger().warning("mcp.call_abandoned", function=result.unwrapped().name, outcome=result.outcome)
