"""Takes a call to a server with a URL. The HTTP back end's sender signs, paces and retries its attempts."""

import re
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

from mcp_types import UNSUPPORTED_PROTOCOL_VERSION
from multidict import CIMultiDict

from toolrelay.backends.base import Invocation
from toolrelay.backends.http.auth.tokens import TokenFlow
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.exchanges import Exchanges
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.sender import Sender
from toolrelay.backends.mcp.http_session import ErrorStatus, HttpSession
from toolrelay.backends.mcp.messages import not_ready, read_message
from toolrelay.backends.mcp.pool import Pool
from toolrelay.backends.mcp.protocol import Step
from toolrelay.backends.mcp.target import as_http_function
from toolrelay.results.response import Response

T = TypeVar("T")

MAX_SESSIONS = 500

_ANSWERED = Response(200, CIMultiDict(), b"")
_ABOUT_THE_SESSION = re.compile(rb"(?i)session.?id|(?:valid|unknown|expired) session|not initialized")


class HttpServers:
    """The sessions with servers that have a URL."""

    def __init__(self, http: HttpBackend) -> None:
        self._http = http
        self.pool = Pool[HttpSession](MAX_SESSIONS)

    async def run(self, invocation: Invocation, step: Step[T]) -> T:
        """Raises `CallFailed`."""
        prepared = invocation.prepared
        function, request = prepared.function.compiled(as_http_function), prepared.request.server
        target, tokens = function.target, self._http.tokens
        if invocation.envelope.traceparent:
            request.headers["traceparent"] = invocation.envelope.traceparent
        context = RequestContext(
            function,
            target.endpoint,
            prepared.redactor,
            invocation.send_state,
            tokens,
            request.credentials,
            invocation.log,
        )
        if tls := target.spec.tls:
            context.tls = await self._http.certificates.context_for(tls, function.parameters, prepared.values)
        attempts = _Attempts(self.pool, self._http.exchanges, prepared.request.identity, step)
        await Sender(attempts).send(request, context, invocation.pacer)
        return attempts.answer


class _Attempts(Generic[T]):
    """One call's attempts. Each finds or opens a session, and sends the call in it."""

    answer: T

    def __init__(self, pool: Pool[HttpSession], exchanges: Exchanges, identity: Hashable, step: Step[T]) -> None:
        self._pool, self._exchanges, self._identity, self._step = pool, exchanges, identity, step

    async def make(self, request: Request, context: RequestContext) -> Response:
        try:
            # A server that refuses a session has not run what came in it, so even a write goes on to a new one.
            if await self._try_session(request, context) and (refusal := await self._try_session(request, context)):
                return refusal
        except ErrorStatus as error:
            return replace(error.response)  # Reading uses it up, and all who waited for a session get this one.
        return _ANSWERED

    async def _try_session(self, request: Request, context: RequestContext) -> Response | None:
        """Gives the server's refusal, if that no longer knows the session."""
        auth = context.function.target.auth
        token = request.headers[auth.headers[0]] if isinstance(auth, TokenFlow) else None
        opener = partial(self._open, request, context)
        async with self._pool.use((self._identity, token), opener, context.send_state.deadline) as session:
            try:
                self.answer = await self._step(partial(session.send, request, context), session.handshake)
            except ErrorStatus as error:
                # After a 303 the status is about the page with the result, and the call itself may have run.
                may_resend = context.function.is_safe_to_repeat or not context.send_state.in_doubt
                if not (may_resend and _refuses_session(session, error.response)):
                    raise
                session.is_lost = True
                return error.response
        return None

    async def _open(self, request: Request, context: RequestContext, _losses: int) -> HttpSession:
        headers = {name: value for name, value in request.headers.items() if name != "traceparent"}
        session = HttpSession(self._exchanges, replace(request, headers=headers), context)
        try:
            await session.open()
        except BaseException as error:
            await session.close()
            # A handshake's 5xx leaves no doubt about the call.
            if isinstance(error, ErrorStatus) and (status := error.response.status) >= 500:
                raise not_ready(f"It answered {status}.") from None
            raise
        return session


def _refuses_session(session: HttpSession, response: Response) -> bool:
    """The protocol says 404 for a session that is gone. Many servers say 400, as all do to a version that they lack."""
    if response.status != 400:
        return response.status == 404 and session.has_id
    if session.has_id:
        return _ABOUT_THE_SESSION.search(response.body) is not None
    error = (message := read_message(response.body)) and message.error
    return bool(error and error.get("code") == UNSUPPORTED_PROTOCOL_VERSION)
