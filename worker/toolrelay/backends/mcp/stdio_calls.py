"""Takes a call to a server that is a command, through as many attempts as are safe."""

import asyncio
import time
from functools import partial
from typing import TypeVar

import msgspec
from multidict import CIMultiDict
from structlog.typing import FilteringBoundLogger

from toolrelay.backends.base import Invocation
from toolrelay.backends.http import retries
from toolrelay.backends.http.detailed_log import MAX_BODY
from toolrelay.backends.http.sender import wait_for_admission
from toolrelay.backends.mcp.messages import Incoming, Outgoing, Send
from toolrelay.backends.mcp.pool import Pool
from toolrelay.backends.mcp.protocol import Step
from toolrelay.backends.mcp.stdio_session import StdioSession
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.preparation import Prepared
from toolrelay.results.pipeline import preview
from toolrelay.results.response import Response

T = TypeVar("T")

MAX_PROCESSES = 32
MIN_PING_SECONDS = 30


class StdioServers:
    """The processes of servers that are commands."""

    def __init__(self) -> None:
        self.pool = Pool[StdioSession](MAX_PROCESSES)

    async def run(self, invocation: Invocation, step: Step[T]) -> T:
        """Raises `CallFailed` or `TimeoutError`. The pause before a retry is the one before a restart."""
        function, send_state, pacer = invocation.prepared.function, invocation.send_state, invocation.pacer
        while True:
            try:
                answer = await self._attempt(invocation, step)
            except CallFailed as failure:
                pacer.request_ended(failure)
                send_state.in_doubt |= send_state.requests_sent > 0 and retries.leaves_doubt(function, failure)
                has_more = send_state.retries < function.target.spec.retries and time.monotonic() < send_state.deadline
                if not (has_more and retries.may_retry(function, failure, in_doubt=send_state.in_doubt)):
                    raise
                send_state.retries += 1
                await wait_for_admission(pacer, failure)
            else:
                pacer.request_ended()
                return answer

    async def _attempt(self, invocation: Invocation, step: Step[T]) -> T:
        prepared, send_state = invocation.prepared, invocation.send_state
        send_state.attempts += 1
        async with self.pool.use(prepared.request.identity, partial(_start, prepared), send_state.deadline) as session:
            session.remember(prepared.redactor)
            send: Send = partial(session.send, send_state, may_cancel=prepared.function.is_read_only)
            if invocation.log:
                send = partial(_send_and_log, send, invocation.log, prepared.redactor)
            started = time.monotonic()
            try:
                async with asyncio.timeout(send_state.deadline - started):
                    return await step(send, session.handshake)
            except TimeoutError:
                # A server that does one thing at a time may still be finishing this call.
                session.ping(max(MIN_PING_SECONDS, prepared.function.spec.timeout or 0))
                raise
            finally:
                send_state.upstream_seconds += time.monotonic() - started


async def _send_and_log(
    send: Send, log: FilteringBoundLogger, redactor: CallRedactor, message: Outgoing
) -> Incoming | None:
    log.info("mcp.request", body=shorten(redactor.redact_own(message.body.decode()), MAX_BODY))
    answer = await send(message)
    body = Response(200, CIMultiDict(), msgspec.json.encode(answer))
    log.info("mcp.response", body=shorten(preview(body, redactor), MAX_BODY))
    return answer


async def _start(prepared: Prepared, losses: int) -> StdioSession:
    if losses:
        await asyncio.sleep(retries.backoff(min(losses, 10)))
    function = prepared.function
    session = StdioSession(function.api.name if function.api else function.name, prepared.redactor)
    try:
        await session.open(prepared.request.server)
    except BaseException:
        await session.close()
        raise
    return session
