"""Answers ordinary tool calls over HTTP past the SDK's streams and task groups, which cost more than a call does.

The SDK's own checks say what is ordinary, and any other request is left to it. So is a call that turns out to be slow
or to need approval, since only the SDK's event streams can carry a keep-alive or a question. That call has started by
then, so nothing may count as ordinary that the SDK would refuse.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mcp import types
from mcp.server import Server
from mcp.server.streamable_http import CONTENT_TYPE_JSON, MCP_SESSION_ID_HEADER, REQUEST_CANCELLED, check_accept_headers
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.shared import inbound
from mcp.shared.dispatcher import coerce_request_id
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


@dataclass
class _Session:
    """One whose handshake is complete."""

    id: str
    revision: str
    cancels: dict[types.RequestId, asyncio.Future[Any]] = field(default_factory=dict)
    """For each call that runs."""


class _CallRequest(NamedTuple):
    id: types.RequestId
    call: ToolCall
    revision: str
    session: _Session | None


class DirectCalls:
    """The ordinary calls of all clients, each of which is answered by the task that read its request."""

    def __init__(self, server: Server, calls: CallRunner, security: TransportSecuritySettings) -> None:
        self._server = server
        self._calls = calls
        self._security = TransportSecurityMiddleware(security)
        self._sessions: dict[str, _Session] = {}

    def open_session(self, session_id: str, revision: str) -> None:
        self._sessions.setdefault(session_id, _Session(session_id, revision))

    def close_session(self, session_id: str) -> None:
        if session := self._sessions.pop(session_id, None):
            for cancelled in session.cancels.values():
                cancelled.cancel()

    def cancel(self, session_id: str, request_id: types.RequestId) -> None:
        session = self._sessions.get(session_id)
        if session and (cancelled := session.cancels.get(coerce_request_id(request_id))):
            cancelled.cancel()

    async def answer(self, request: Request, body: bytes) -> Response | None:
        """None leaves the request to the SDK. Its session, if it names one, has to be open."""
        if tracing.is_on() or not _posts_json(request) or await self._security.validate_request(request, is_post=True):
            return None
        ordinary = self._as_ordinary(request, _parse(body))
        return await self._run(request, ordinary) if ordinary else None

    def _as_ordinary(self, request: Request, message: Any) -> _CallRequest | None:
        if not _is_plain_call(message):
            return None
        id, params = message["id"], message["params"]
        revision = request.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, "")
        try:
            methods.validate_client_request(_METHOD, revision, params)
        except ValueError:
            return None
        session = None
        if revision in HANDSHAKE_PROTOCOL_VERSIONS:
            session = self._sessions.get(request.headers.get(MCP_SESSION_ID_HEADER, ""))
            if not session or session.revision != revision or coerce_request_id(id) in session.cancels:
                return None
        elif not self._has_right_headers(request, message):
            return None
        return _CallRequest(id, ToolCall(params["name"], params.get("arguments") or {}), revision, session)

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
        if asked.session:
            key = coerce_request_id(asked.id)
            try:
                yield asked.session.cancels.setdefault(key, asyncio.Future())
            finally:
                del asked.session.cancels[key]
        else:
            disconnected = asyncio.ensure_future(request.receive())
            try:
                yield disconnected
            finally:
                disconnected.cancel()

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


def _posts_json(request: Request) -> bool:
    media_type = request.headers.get("content-type", "").partition(";")[0]
    return request.method == "POST" and media_type == CONTENT_TYPE_JSON and all(check_accept_headers(request))


def _is_plain_call(message: Any) -> bool:
    match message:
        case {"jsonrpc": "2.0", "method": "tools/call", "id": id, "params": dict(params)}:
            return type(id) in (int, str) and message.keys() == _MESSAGE_KEYS and params.keys() <= _PARAMS_KEYS
    return False


def _response(asked: _CallRequest, **outcome: Any) -> Response:
    body = exactjson.dumps({"jsonrpc": "2.0", "id": asked.id, **outcome})
    headers = {MCP_SESSION_ID_HEADER: asked.session.id} if asked.session else None
    return Response(body, headers=headers, media_type=CONTENT_TYPE_JSON)
