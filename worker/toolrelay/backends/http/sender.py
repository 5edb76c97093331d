"""Takes one request to a successful response, through as many attempts as are safe."""

import asyncio
import math
import time
from typing import TYPE_CHECKING

from toolrelay.backends.base import Pacer
from toolrelay.backends.http import retries
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed
from toolrelay.results.reader import read_error
from toolrelay.results.response import Response

if TYPE_CHECKING:
    from toolrelay.backends.http.exchanges import Exchanges


class Sender:
    """The retry loop. Each attempt passes the limits and is signed anew."""

    def __init__(self, exchanges: "Exchanges") -> None:
        self._exchanges = exchanges

    async def send(self, request: Request, context: RequestContext, pacer: Pacer) -> Response:
        """Gives a 2xx response, or raises `CallFailed`."""
        function, send_state = context.function, context.send_state
        last_sent_failure, attempt, may_renew = None, 1, True
        while True:
            sent_before, retry_after = send_state.requests_sent, None
            try:
                if function.spec.rate_limit:
                    await pacer.wait_for_rate(function, send_state.deadline)
                if auth := function.target.auth:
                    await auth.sign(request, context)
                send_state.attempts += 1
                send_state.retries += attempt > 1
                response = await self._exchanges.make(request, context)
                if response.status < 300:
                    return response
                failure = await read_error(response, function.spec.response.options, context.redactor)
                if (retry_after := retries.parse_retry_after(response.headers.get("Retry-After"))) is not None:
                    failure.details["retryAfter"] = math.ceil(retry_after)
            except CallFailed as error:
                failure = error
            if send_state.requests_sent > sent_before:
                last_sent_failure = failure
                send_state.in_doubt |= retries.leaves_doubt(function, failure)
            if may_renew and _renew_credentials(request, context, failure):
                may_renew = False
            elif await self._pause_for_retry(context, pacer, failure, attempt, retry_after):
                attempt += 1
            else:
                raise last_sent_failure or failure  # "Not sent" never replaces the failure of an attempt that was.

    async def _pause_for_retry(
        self, context: RequestContext, pacer: Pacer, failure: CallFailed, attempt: int, retry_after: float | None
    ) -> bool:
        function, send_state = context.function, context.send_state
        if attempt > function.target.spec.retries:
            return False
        if not retries.may_retry(function, failure, in_doubt=send_state.in_doubt):
            return False
        pause = (retry_after or 0) + retries.backoff(attempt)
        if time.monotonic() + pause >= send_state.deadline or not send_state.owns_delivery():
            return False
        if retry_after:
            return await pacer.wait_as_asked(function, pause)
        await asyncio.sleep(pause)
        return True


def _renew_credentials(request: Request, context: RequestContext, failure: CallFailed) -> bool:
    """A refused credential says that nothing was done, unless it was on a page that the call was redirected to."""
    auth, status = context.function.target.auth, failure.details.get("status")
    if not auth or status is None or (context.send_state.in_doubt and not context.function.is_safe_to_repeat):
        return False
    return auth.renew(status, request, context)
