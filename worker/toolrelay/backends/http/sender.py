"""Takes one request to a successful response, through as many attempts as are safe."""

import asyncio
import math
import time

from toolrelay.backends.http import retries
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.exchanges import Exchanges
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed
from toolrelay.execution.scheduling.throttle import Throttle
from toolrelay.results.reader import read_error
from toolrelay.results.response import Response


class Sender:
    def __init__(self, attempts: Exchanges, throttle: Throttle) -> None:
        self._attempts = attempts
        self._throttle = throttle

    async def send(self, request: Request, context: RequestContext) -> Response:
        """Gives a 2xx response, or raises `CallFailed`."""
        function, send_state = context.function, context.send_state
        news, attempt = None, 0
        while True:
            attempt += 1
            sent_before, retry_after = send_state.requests_sent, None
            try:
                if function.spec.rate_limit:
                    await self._throttle.wait_for_rate(function.name, function.spec.rate_limit, send_state.deadline)
                send_state.attempts += 1
                send_state.retries += attempt > 1
                response = await self._attempts.make(request, context)
                if response.status < 300:
                    return response
                failure = await read_error(response, function.spec.response.options, context.redactor)
                if (retry_after := retries.parse_retry_after(response.headers.get("Retry-After"))) is not None:
                    failure.details["retryAfter"] = math.ceil(retry_after)
            except CallFailed as error:
                failure = error
            if send_state.requests_sent > sent_before:
                news = failure
                send_state.in_doubt |= retries.leaves_doubt(function, failure)
            if not await self._pause_for_retry(context, failure, attempt, retry_after):
                raise news or failure  # "Not sent" never replaces the news of an attempt that was.

    async def _pause_for_retry(
        self, context: RequestContext, failure: CallFailed, attempt: int, retry_after: float | None
    ) -> bool:
        function, send_state = context.function, context.send_state
        if attempt > function.spec.retries or not retries.may_retry(function, failure, in_doubt=send_state.in_doubt):
            return False
        pause = (retry_after or 0) + retries.backoff(attempt)
        if time.monotonic() + pause >= send_state.deadline or not send_state.owns_delivery():
            return False
        if retry_after:
            return await self._throttle.wait_as_asked(function.name, pause)
        await asyncio.sleep(pause)
        return True
