"""A session over Streamable HTTP. Its requests go through the HTTP back end's exchanges."""

import asyncio
import itertools
import math
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from toolrelay.backends.http import retries
from toolrelay.backends.http.auth.tokens import TokenFlow
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.exchanges import Exchanges
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.mcp import messages
from toolrelay.backends.mcp.events import EVENT_STREAM, EventReader, Stream, is_event_stream
from toolrelay.backends.mcp.messages import Incoming, Outgoing
from toolrelay.backends.mcp.protocol import Handshake, negotiate
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.results.response import Response

_SESSION_ID, _VERSION = "mcp-session-id", "mcp-protocol-version"
_HEADERS = {"Accept": f"application/json, {EVENT_STREAM}", "Accept-Encoding": "identity"}
_OPEN_SECONDS = 30
_NOTIFY_SECONDS = 2
_CONNECTION_CHECK_SECONDS = 1
_BROKE_OFF = "The MCP server's stream ended before its answer."


class ErrorStatus(messages.Refused):
    """A response whose status is not 2xx."""

    def __init__(self, response: Response) -> None:
        self.response = response


class HttpSession:
    """A session with a server that has a URL. It holds the handshake's result, and the session id if there is one."""

    handshake: Handshake

    def __init__(self, exchanges: Exchanges, request: Request, context: RequestContext) -> None:
        """The request and its context are those of the first call. They serve what belongs to no call."""
        self._exchanges, self._request, self._context = exchanges, request, context
        self._headers: dict[str, str] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._calls = 0
        self.is_lost = False

    @property
    def has_id(self) -> bool:
        return _SESSION_ID in self._headers

    async def open(self) -> None:
        """Raises `CallFailed`, or `ErrorStatus`."""
        try:
            self.handshake = await negotiate(self._send_handshake, new_protocol_first=True)
        except CallFailed as failure:
            if failure.outcome in (Outcome.UNREACHABLE, Outcome.BLOCKED, Outcome.AUTH_FAILED):
                raise
            raise messages.not_ready(f"Opening a session failed: {failure.message}") from None
        self._headers[_VERSION] = self.handshake.version
        if self.has_id:
            stream = Stream(self._reply)
            listener = self._spawn(self._listen(stream), "listen to an MCP server")
            listener.add_done_callback(lambda _: stream.has_begun.set())
            if self._context.function.target.is_per_actor:
                self._spawn(self._end_with_the_token(listener), "watch an MCP session's connection")
            with suppress(TimeoutError):  # Some servers hold the headers back until their first event.
                await asyncio.wait_for(stream.has_begun.wait(), 0.5)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self.has_id and not self.is_lost:
            with suppress(CallFailed):
                await self._exchange("DELETE", self._request, self._detached(_NOTIFY_SECONDS), Stream(self._reply))

    async def send(self, request: Request, context: RequestContext, message: Outgoing) -> Incoming | None:
        """Sends a call's message, once. Raises `CallFailed`, or `ErrorStatus`."""
        sent_before = context.send_state.requests_sent
        self._calls += 1
        try:
            return await self._post(request, context, message)
        except (asyncio.CancelledError, CallFailed):
            # Without a session, closing the connection cancels the call. A change is left to finish.
            if self.has_id and context.send_state.requests_sent > sent_before and context.function.is_read_only:
                self._spawn(self._notify(messages.cancellation_of(message)), "cancel an MCP call")
            raise
        finally:
            self._calls -= 1

    async def _send_handshake(self, message: Outgoing) -> Incoming | None:
        return await self._post(self._request, self._detached(_OPEN_SECONDS), message)

    async def _post(self, request: Request, context: RequestContext, message: Outgoing) -> Incoming | None:
        stream = Stream(self._reply, message.id)
        headers = {"Content-Type": "application/json", **message.headers}
        try:
            response = await self._exchange("POST", request, context, stream, headers, message.body)
        except CallFailed as failure:
            if failure.outcome is Outcome.INTERRUPTED and stream.last_event_id:
                return await self._resume(request, context, stream)
            raise
        if response.status >= 300:
            raise ErrorStatus(response)
        if message.id is None:
            return None
        # Only `initialize` has no version, and only it opens a session.
        if _VERSION not in headers and (id := response.headers.get(_SESSION_ID)) and id.isprintable():
            self._headers[_SESSION_ID] = id
        if is_event_stream(response):
            return stream.answer or await self._resume(request, context, stream)
        if not (answer := messages.read_message(response.body)) or not answer.is_answer:
            raise CallFailed(Outcome.BAD_RESPONSE, messages.NOT_MCP)
        return answer

    async def _resume(self, request: Request, context: RequestContext, stream: Stream) -> Incoming:
        """Asks for the rest of a stream, which does not send the call again."""
        while stream.last_event_id and not stream.answer:
            if time.monotonic() + stream.pause >= context.send_state.deadline:
                break
            await asyncio.sleep(stream.pause)
            try:
                response = await self._exchange(
                    "GET", request, context, stream, {"Last-Event-ID": stream.last_event_id}
                )
            except CallFailed as failure:
                if failure.outcome in (Outcome.TIMEOUT, Outcome.BAD_RESPONSE):
                    raise
                break
            if not is_event_stream(response):
                break
        if not stream.answer:
            raise CallFailed(Outcome.INTERRUPTED, _BROKE_OFF)
        return stream.answer

    async def _listen(self, stream: Stream) -> None:
        """A server may send its own requests on a stream that belongs to no call."""
        for number in itertools.count(1):
            try:
                if not is_event_stream(await self._exchange("GET", self._request, self._detached(math.inf), stream)):
                    return
            except CallFailed as failure:
                if failure.outcome not in (Outcome.UNREACHABLE, Outcome.INTERRUPTED):
                    return
            await asyncio.sleep(retries.backoff(min(number, 10)))

    async def _end_with_the_token(self, listener: asyncio.Task[None]) -> None:
        """Once a connection is removed or refreshed, no call comes to this session, and it must not use that token."""
        while not self.is_lost:
            await asyncio.sleep(_CONNECTION_CHECK_SECONDS)
            if not (self._calls or await self._has_the_current_token()):
                self.is_lost = True
        listener.cancel()

    async def _has_the_current_token(self) -> bool:
        connections = self._context.tokens.connections
        assert connections
        try:
            held = await connections.get(self._context.credentials, self._detached(_OPEN_SECONDS))
        except CallFailed:
            return False
        return self._request.headers["Authorization"].endswith(f" {held.text}")

    async def _reply(self, request: Incoming) -> None:
        await self._notify(messages.reply_to(request))

    async def _notify(self, message: Outgoing) -> None:
        with suppress(CallFailed, ErrorStatus):
            await self._post(self._request, self._detached(_NOTIFY_SECONDS), message)

    async def _exchange(
        self,
        method: str,
        blank: Request,
        context: RequestContext,
        stream: Stream,
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
    ) -> Response:
        all_headers = {**blank.headers, **_HEADERS, **self._headers, **headers}
        request = replace(blank, method=method, headers=all_headers, body=body)
        context = replace(context, body_reader=partial(EventReader, stream))
        # A session keeps the token that it was opened with. A signature is of one request.
        if (auth := context.function.target.auth) and not isinstance(auth, TokenFlow):
            await auth.sign(request, context)
        return await self._exchanges.make(request, context)

    def _detached(self, seconds: float) -> RequestContext:
        """The context for a request that is no call, and so must not count as one that was sent."""
        return replace(self._context, send_state=SendState.detached(time.monotonic() + seconds), log=None)

    def _spawn(self, work: Coroutine[Any, Any, None], name: str) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work, name=name))
        task.add_done_callback(self._tasks.discard)
        return task
