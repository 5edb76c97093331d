"""MCP over streamable HTTP."""

import asyncio
import hmac
import math
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
import uvicorn
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params as cancelled_id_in
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolrelay.core import logs
from toolrelay.core.address import ListenAddress
from toolrelay.formats import MAX_MESSAGE_BYTES
from toolrelay.mcp.address import TOKEN_VARIABLE
from toolrelay.mcp.calls import CallRunner
from toolrelay.mcp.direct import DirectCalls
from toolrelay.mcp.elicitation import supports_forms
from toolrelay.mcp.shutdown import Shutdown

_PATH = "/mcp"
_DRAIN_TIMEOUT = 5
# Longer than clients keep theirs: a call posted on a connection as it closes has no known outcome.
_KEEP_ALIVE_TIMEOUT = 120


async def serve_http(
    server: Server, address: ListenAddress, bound: socket.socket, calls: CallRunner, shutdown: Shutdown
) -> None:
    """Until a stop is requested, and every request taken has been answered."""
    sessions = _SessionManager(server, calls, security_for(address))
    server.middleware.append(sessions.follow_notifications)
    middleware = _AuthMiddleware(sessions.handle_request, address.token, shutdown)
    web = _WebServer(middleware)
    async with asyncio.TaskGroup() as tasks:
        async with sessions.run():
            tasks.create_task(web.serve([bound]))
            url = f"http://{address.host_in_url}:{bound.getsockname()[1]}{_PATH}"
            logs.logger().info("mcp.ready", transport="http", url=url, needs_token=bool(address.token))
            await shutdown.wait()
            await calls.finish()
            await middleware.drain(_DRAIN_TIMEOUT)
        web.should_exit = True


def security_for(address: ListenAddress) -> TransportSecuritySettings:
    """Beyond loopback the server's names are unknown, and the token does what the check of `Host` is for."""
    names = {"localhost", "127.0.0.1", "[::1]", *([address.host_in_url] if address.is_loopback else [])}
    hosts = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins, validate_host=address.is_loopback)


class _SessionManager(StreamableHTTPSessionManager):
    """The SDK's handler of requests, with `DirectCalls` in front of it."""

    def __init__(self, server: Server, calls: CallRunner, security: TransportSecuritySettings) -> None:
        super().__init__(server, security_settings=security, max_request_body_size=MAX_MESSAGE_BYTES)
        self._direct = DirectCalls(server, calls, security)

    async def follow_notifications(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        """Middleware, so that direct calls go by just those handshakes and cancels that the SDK has accepted."""
        session_id = ctx.request.headers.get(MCP_SESSION_ID_HEADER, "") if ctx.request else ""
        if ctx.request_id is None and (session := self._server_instances.get(session_id)):
            if ctx.method == "notifications/initialized":
                self._direct.open_session(session_id, ctx.protocol_version)
                # Only an event stream can carry a question, but it costs nearly twice what plain JSON does.
                session.is_json_response_enabled = not supports_forms(ctx.session.client_capabilities)
            elif ctx.method == "notifications/cancelled" and (id := cancelled_id_in(ctx.params)) is not None:
                self._direct.cancel(session_id, id)
        return await call_next(ctx)

    async def _discard_session(self, session_id: str, transport: StreamableHTTPServerTransport) -> None:
        self._direct.close_session(session_id)
        await super()._discard_session(session_id, transport)

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The SDK has checked the body's size by now, and joined it into one message."""
        request, unread = Request(scope, receive), [await receive()]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        response = None
        if not unread[0].get("more_body") and self._keep_open(request.headers.get(MCP_SESSION_ID_HEADER)):
            response = await self._direct.answer(request, unread[0].get("body", b""))
        await (response or super()._handle_request)(scope, receive_again, send)

    def _keep_open(self, session_id: str | None) -> bool:
        """Restarts the session's idle time, as the SDK does for its own requests. False if it has ended."""
        if session_id is None:
            return True
        session = self._server_instances.get(session_id)
        if not (session and session.idle_scope) or session.idle_scope.cancel_called or session.is_terminated:
            return False
        if session.idle_scope.deadline < math.inf:
            session.idle_scope.deadline = anyio.current_time() + (self.session_idle_timeout or math.inf)
        return True


class _AuthMiddleware:
    """ASGI middleware in front of the SDK. It checks the token, and tracks the requests that await an answer."""

    def __init__(self, app: ASGIApp, token: str, shutdown: Shutdown) -> None:
        self._app = app
        self._token = token.encode()
        self._shutdown = shutdown
        self._posts: set[asyncio.Task[object]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and (task := asyncio.current_task()):
            self._posts.add(task)
            task.add_done_callback(self._posts.discard)
        await (self._refusal(scope) or self._app)(scope, receive, send)

    async def drain(self, seconds: float) -> None:
        if self._posts:
            await asyncio.wait(self._posts, timeout=seconds)

    def _refusal(self, scope: Scope) -> Response | None:
        if self._token and not self._has_token(Headers(scope=scope)):
            hint = f"Send the server's {TOKEN_VARIABLE} as 'Authorization: Bearer …'.\n"
            return PlainTextResponse(hint, 401, {"WWW-Authenticate": "Bearer"})
        if scope["path"].rstrip("/") != _PATH:
            return PlainTextResponse(f"MCP is served at {_PATH}.\n", 404)
        if self._shutdown.is_requested:
            return PlainTextResponse("The server is stopping. Nothing was done.\n", 503, {"Connection": "close"})
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return hmac.compare_digest(given.strip().encode("latin-1"), self._token) and scheme.lower() == "bearer"


class _WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_TIMEOUT,
                timeout_graceful_shutdown=1,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to uvicorn, a signal cuts the event streams on which running calls are to be answered."""
        yield
