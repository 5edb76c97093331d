"""Takes one request to a successful response, through as many attempts as are safe."""

import asyncio
import math
import time
from typing import Protocol

from toolrelay.backends.base import Pacer
from toolrelay.backends.http import retries
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.results.reader import read_error
from toolrelay.results.response import Response


class Attempts(Protocol):
    """What makes one attempt, as `Exchanges` does."""

    async def make(self, request: Request, context: RequestContext) -> Response: ...


class Sender:
    """The retry loop. Each attempt passes the limits and is signed anew."""

    def __init__(self, exchanges: Attempts) -> None:
        self._exchanges = exchanges

    async def send(self, request: Request, context: RequestContext, pacer: Pacer) -> Response:
        """Gives a 2xx response, or raises `CallFailed`."""
        function, send_state = context.function, context.send_state
        reported: CallFailed | None = None
        sent_earlier, retries_used, may_renew = send_state.requests_sent, 0, True
        while True:
            if not pacer.is_admitted:
                await wait_for_admission(pacer, reported)
            sent_before, retry_after = send_state.requests_sent, None
            try:
                if auth := function.target.auth:
                    await auth.sign(request, context)
                send_state.attempts += 1
                response = await self._exchanges.make(request, context)
                if response.status < 300:
                    pacer.request_ended()
                    return response
                failure, retry_after = await _read_failure(response, context)
            except CallFailed as error:
                failure = error
            is_free = pacer.request_ended(failure, retry_after)
            if was_sent := send_state.requests_sent > sent_before:
                send_state.in_doubt |= retries.leaves_doubt(function, failure)
            is_news = was_sent or sent_before == sent_earlier
            reported = failure if is_news else _after_an_unsent_retry(reported or failure, failure, context)
            if may_renew and _renew_credentials(request, context, failure):
                may_renew = False
                continue
            retries_used += not is_free
            if not await _pause_for_retry(context, failure, max(retries_used, 1), retry_after):
                raise reported or failure


async def _read_failure(response: Response, context: RequestContext) -> tuple[CallFailed, float | None]:
    """With the seconds that the API asks to wait."""
    failure = await read_error(response, context.function.spec.response.options, context.redactor)
    if (retry_after := retries.parse_retry_after(response.headers.get("Retry-After"))) is not None:
        failure.details["retryAfter"] = math.ceil(retry_after)
    return failure, retry_after


async def wait_for_admission(pacer: Pacer, earlier_failure: CallFailed | None) -> None:
    try:
        await pacer.wait()
    except CallFailed as refusal:
        raise earlier_failure or refusal from None


async def _pause_for_retry(
    context: RequestContext, failure: CallFailed, number: int, retry_after: float | None
) -> bool:
    """False if there is to be no retry of this number."""
    function, send_state = context.function, context.send_state
    if number > function.target.spec.retries or not retries.may_retry(function, failure, in_doubt=send_state.in_doubt):
        return False
    pause = (retry_after or 0) + retries.backoff(number)
    if time.monotonic() + pause >= send_state.deadline or not send_state.owns_delivery():
        return False
    await asyncio.sleep(pause)
    send_state.retries += 1
    return True


def _after_an_unsent_retry(sent: CallFailed, unsent: CallFailed, context: RequestContext) -> CallFailed:
    """The failure of the attempt that was sent stands, unless it is the refusal of a revoked connection's token."""
    auth, status = context.function.target.auth, sent.details.get("status")
    is_revoked = unsent.outcome is Outcome.AUTH_REQUIRED and auth and status in auth.spec.renew_on
    if not is_revoked or context.send_state.in_doubt:
        return sent
    message = unsent.message.replace("This call was not sent", "The API refused this call's token, and did nothing")
    return CallFailed(unsent.outcome, message, status=status, **unsent.details)


def _renew_credentials(request: Request, context: RequestContext, failure: CallFailed) -> bool:
    """True if the request is to go again. A refused credential is dropped even where a write may have run."""
    auth, status = context.function.target.auth, failure.details.get("status")
    if not (auth and status and auth.renew(status, request, context)):
        return False
    return context.function.is_safe_to_repeat or not context.send_state.in_doubt
