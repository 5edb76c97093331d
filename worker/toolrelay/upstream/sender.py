"""Takes one request to a successful response, through as many attempts as are safe."""

import asyncio
import math
import time

from toolrelay.outcomes import CallFailed
from toolrelay.request.request import Request
from toolrelay.results.reader import read_error
from toolrelay.results.response import Response
from toolrelay.upstream import retries
from toolrelay.upstream.attempts import Attempts
from toolrelay.upstream.errand import Errand
from toolrelay.upstream.throttle import Throttle


class Sender:
    def __init__(self, attempts: Attempts, throttle: Throttle) -> None:
        self._attempts = attempts
        self._throttle = throttle

    async def send(self, request: Request, errand: Errand) -> Response:
        """Gives a 2xx response, or raises `CallFailed`."""
        function, progress = errand.function, errand.progress
        news, attempt = None, 0
        while True:
            attempt += 1
            sent_before, retry_after = progress.requests_sent, None
            try:
                if function.spec.rate_limit:
                    await self._throttle.wait_for_rate(function.name, function.spec.rate_limit, progress.deadline)
                progress.attempts += 1
                progress.retries += attempt > 1
                response = await self._attempts.make(request, errand)
                if response.status < 300:
                    return response
                failure = await read_error(response, function.spec.response.options, errand.guard)
                if (retry_after := retries.parse_retry_after(response.headers.get("Retry-After"))) is not None:
                    failure.details["retryAfter"] = math.ceil(retry_after)
            except CallFailed as fault:
                failure = fault
            if progress.requests_sent > sent_before:
                news = failure
                progress.in_doubt |= retries.leaves_doubt(function, failure)
            if not await self._pause_for_retry(errand, failure, attempt, retry_after):
                raise news or failure  # "Not sent" never replaces the news of an attempt that was.

    async def _pause_for_retry(
        self, errand: Errand, failure: CallFailed, attempt: int, retry_after: float | None
    ) -> bool:
        function, progress = errand.function, errand.progress
        if attempt > function.spec.retries or not retries.may_retry(function, failure, in_doubt=progress.in_doubt):
            return False
        pause = (retry_after or 0) + retries.backoff(attempt)
        if time.monotonic() + pause >= progress.deadline or not progress.is_held():
            return False
        if retry_after:
            return await self._throttle.wait_as_asked(function.name, pause)
        await asyncio.sleep(pause)
        return True
