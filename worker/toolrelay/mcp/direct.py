"""Answers ordinary tool calls over HTTP past the SDK's streams and task groups, which cost more than a call does.

The SDK's own checks say what is ordinary, and any other request is left to it. So is a call that turns out to be slow
or to need approval, since only the SDK's event streams can carry a keep-alive or a question.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from mcp import types
from mcp.server import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, REQUEST_CANCELLED, check_accept_headers
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.shared import inbound
from mcp.types import methods
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response

from toolrelay.core import exactjson
from toolrelay.mcp.calls import CallRunner, CallTask, ToolCall, as_result
from toolrelay.telemetry import tracing

STARTED_CALL = "toolrelay.call"
"""The key in a request's scope of the call that it has started already."""
MAX_WAIT = 5

_METHOD = "tools/call"
_MESSAGE_KEYS = {"jsonrpc", "id", "method", "params"}
_PARAMS_KEYS = {"name", "arguments", "_meta"}
_CANCELLED = {"code": REQUEST_CANCELLED, "message": "Request cancelled"}


class _CallRequest(NamedTuple):
    id: int | str
    call: ToolCall
    revision: str


class DirectCalls:
    """The ordinary calls of all clients, each of which is answered by the task that read its request."""

    def __init__(self, server: Server, calls: CallRunner, security: TransportSecuritySettings) -> None:
        self._server = server
        self._calls = calls
        self._security = TransportSecurityMiddleware(security)
        self._cancels: dict[tuple[str, str], asyncio.Future[Any]] = {}
        """By session and request id."""

    async def answer(self, request: Request, body: bytes) -> Response | None:
        """None leaves the request to the SDK. Its session, if it names one, has to be open."""
        if await self._security.validate_request(request, is_post=request.method == "POST"):
            return None
        message, session = _parse(body), _session_of(request)
        match request.method, message:
            case "DELETE", _:
                self._cancel(session, [id for owner, id in self._cancels if owner == session])
            case "POST", {"method": "notifications/cancelled", "params": {"requestId": id}}:
                self._cancel(session, [str(id)])
            case "POST", {"method": "tools/call"} if ordinary := self._as_ordinary(request, message):
                return await self._run(request, ordinary)
        return None

    def _as_ordinary(self, request: Request, message: dict[str, Any]) -> _CallRequest | None:
        id, params = message.get("id"), message.get("params")
        if not (message.get("jsonrpc") == "2.0" and type(id) in (int, str) and isinstance(params, dict)):
            return None
        if message.keys() != _MESSAGE_KEYS or params.keys() - _PARAMS_KEYS:
            return None
        if tracing.is_on() or not all(check_accept_headers(request)):
            return None
        revision = request.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, "")
        try:
            methods.validate_client_request(_METHOD, revision, params)
        except ValueError:
            return None
        if revision in HANDSHAKE_PROTOCOL_VERSIONS:
            is_valid = bool(session := _session_of(request)) and (session, str(id)) not in self._cancels
        else:
            is_valid = self._has_right_headers(request, message)
        call = ToolCall(params["name"], params.get("arguments") or {})
        return _CallRequest(message["id"], call, revision) if is_valid else None

    def _has_right_headers(self, request: Request, message: dict[str, Any]) -> bool:
        """A stateless request repeats parts of its body in headers."""
        schema_of = self._server.get_tool_input_schema
        verdict = inbound.classify_inbound_request(message, headers=request.headers)
        return isinstance(verdict, inbound.InboundModernRoute) and not (
            (schema_of and schema_of(message["params"]["name"]))
            or inbound.find_duplicated_routing_header(request.headers.items())
        )

    async def _run(self, request: Request, asked: _CallRequest) -> Response | None:
        running = request.scope[STARTED_CALL] = self._calls.start(asked.call)
        with self._cancellation(request, asked) as cancelled:
            await asyncio.wait([running, cancelled], timeout=MAX_WAIT, return_when=asyncio.FIRST_COMPLETED)
            if cancelled.done():
                self._calls.abandon(running)
                return _response(asked, error=_CANCELLED)
        if not running.done() or running.exception() or running.result().approval:
            return None
        return _response(asked, result=self._result(running, asked.revision))

    @contextmanager
    def _cancellation(self, request: Request, asked: _CallRequest) -> Iterator[asyncio.Future[Any]]:
        """A client cancels with a notification in a session, and otherwise by closing its connection."""
        if asked.revision in HANDSHAKE_PROTOCOL_VERSIONS:
            key = _session_of(request), str(asked.id)
            try:
                yield self._cancels.setdefault(key, asyncio.Future())
            finally:
                del self._cancels[key]
        else:
            disconnected = asyncio.ensure_future(request.receive())
            try:
                yield disconnected
            finally:
                disconnected.cancel()

    def _cancel(self, session: str, ids: list[str]) -> None:
        for id in ids:
            if cancelled := self._cancels.get((session, id)):
                cancelled.cancel()

    def _result(self, running: CallTask, revision: str) -> dict[str, Any]:
        dumped = as_result(running.result()).model_dump(by_alias=True, mode="json", exclude_none=True)
        result = methods.serialize_server_result(_METHOD, revision, dumped)
        if revision not in HANDSHAKE_PROTOCOL_VERSIONS:
            result["_meta"] = {types.SERVER_INFO_META_KEY: self._server.server_info_stamp}
        return result


def _parse(body: bytes) -> Any:
    with suppress(ValueError):
        return exactjson.loads(body)
    return None


def _session_of(request: Request) -> str:
    return request.headers.get(MCP_SESSION_ID_HEADER, "")


def _response(asked: _CallRequest, **outcome: Any) -> Response:
    return Response(exactjson.dumps({"jsonrpc": "2.0", "id": asked.id, **outcome}), media_type="application/json")
