"""MCP on standard input and output.

The SDK's own transport drops the requests in progress when input ends, cannot be stopped while it waits for a line,
and does not pass on a request's bytes.
"""

import asyncio
import codecs
import json
from contextlib import suppress

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import types
from mcp.server import Server
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from pydantic import ValidationError

from toolrelay.core import logs
from toolrelay.formats.base import sdk_values
from toolrelay.mcp.pipes import MAX_LINE, StdoutWriter, read_lines
from toolrelay.mcp.shutdown import Shutdown

_TOO_LONG = f"The line is over the limit of {MAX_LINE >> 20} MiB. Nothing was done."
_UNREADABLE = "Each line should be one JSON-RPC message, in UTF-8. Nothing was done."


async def serve_stdio(server: Server, shutdown: Shutdown) -> None:
    """Until input ends or a stop is requested, and every request taken has been answered."""
    output = StdoutWriter(shutdown.request)
    stream = _Stream(output, shutdown)
    logs.logger().info("mcp.ready", transport="stdio")
    await server.run(stream, stream, server.create_initialization_options())
    await output.flush()


class _Stream(ObjectReceiveStream[SessionMessage], ObjectSendStream[SessionMessage]):
    def __init__(self, output: StdoutWriter, shutdown: Shutdown) -> None:
        self._output = output
        self._shutdown = shutdown
        self._received: asyncio.Queue[SessionMessage | None] = asyncio.Queue()
        self._unanswered = 0
        self._answered = asyncio.Event()
        self._ending = asyncio.create_task(self._end_once_answered())
        read_lines(self._handle_line, shutdown.request)

    async def receive(self) -> SessionMessage:
        if (message := await self._received.get()) is None:
            self._received.put_nowait(None)  # The SDK reads on, if the end comes before any request.
            raise anyio.EndOfStream
        return message

    async def send(self, item: SessionMessage) -> None:
        self._write(item.message)
        if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
            await self._mark_answered()

    async def aclose(self) -> None:
        """The descriptors close with the process."""

    def _handle_line(self, line: bytes) -> None:
        if self._shutdown.is_requested:
            return
        if len(line) > MAX_LINE:
            self._reject(None, types.INVALID_REQUEST, _TOO_LONG)
        elif line := line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                # `validate_json` would build the arguments again for each kind of message that it tries.
                message = types.jsonrpc_message_adapter.validate_python(sdk_values(line), by_name=False)
            except ValueError as error:
                is_json = isinstance(error, ValidationError)
                self._reject(_request_id(line), types.INVALID_REQUEST if is_json else types.PARSE_ERROR, _UNREADABLE)
                return
            self._unanswered += isinstance(message, types.JSONRPCRequest)
            metadata = ServerMessageMetadata(request_context=line, on_request_unanswered=self._mark_answered)
            self._received.put_nowait(SessionMessage(message, metadata))

    async def _mark_answered(self) -> None:
        self._unanswered -= 1
        self._answered.set()

    async def _end_once_answered(self) -> None:
        await self._shutdown.wait()
        while self._unanswered > 0:
            self._answered.clear()
            await self._answered.wait()
        self._received.put_nowait(None)

    def _reject(self, request_id: types.RequestId | None, code: int, cause: str) -> None:
        self._write(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=types.ErrorData(code=code, message=cause)))

    def _write(self, message: types.JSONRPCMessage) -> None:
        self._output.write_line(message.model_dump_json(by_alias=True, exclude_unset=True).encode())


def _request_id(line: bytes) -> types.RequestId | None:
    """So that the client does not wait for ever. Python's own parser lets a lone surrogate pass."""
    with suppress(ValueError, RecursionError):
        match json.loads(line.decode(errors="replace")):
            case {"method": _, "id": found} if type(found) is int or (type(found) is str and found.isprintable()):
                return found
    return None
