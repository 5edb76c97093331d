"""One attempt: a request, and the redirects that it leads to."""

import asyncio
import time

from toolrelay import tracing
from toolrelay.outcomes import CallFailed, Outcome
from toolrelay.request.request import Request
from toolrelay.results.response import Response, header_text
from toolrelay.settings import Settings
from toolrelay.upstream import egress, faults, redirects
from toolrelay.upstream.errand import Errand
from toolrelay.upstream.pools import Pools
from toolrelay.upstream.wire import Wire


class Attempts:
    def __init__(self, settings: Settings) -> None:
        self._pools = Pools(settings.ca_file)
        self._wire = Wire(settings.proxy)
        self._has_proxy = settings.proxy is not None
        self._exchange = self._exchange_in_a_span if tracing.is_on() else self._plain_exchange

    async def close(self) -> None:
        await self._pools.close()

    async def make(self, request: Request, errand: Errand) -> Response:
        """Gives the last response, whatever its status, or raises `CallFailed`."""
        try:
            must_be_public = egress.endpoint_must_be_public(
                errand.endpoint, errand.function.spec.allow_hosts, request.origin
            )
        except egress.Forbidden as why:
            raise CallFailed(Outcome.BLOCKED, f"The host {errand.host_of(request)} {why}. Nothing was sent.") from None
        response = await self._exchange(request, errand, must_be_public)
        if response.status < 300:
            return response
        return await self._follow_redirects(request, response, errand, must_be_public)

    async def _follow_redirects(
        self, request: Request, response: Response, errand: Errand, home_is_checked: bool
    ) -> Response:
        home, allowed = request.origin, errand.function.spec.allow_hosts
        for _ in range(redirects.MOST_REDIRECTS):
            if not redirects.is_followed(request, response):
                break
            try:
                request = redirects.next_request(request, response, errand.guard, is_write=errand.function.is_write)
                is_checked = (
                    home_is_checked if request.origin == home else egress.listed_must_be_public(allowed, request.origin)
                )
            except egress.Forbidden as why:
                raise _not_followed(response, errand, why) from None
            # From here on, a failure is of the page that shows the result, and says nothing of the call itself.
            errand.progress.in_doubt |= redirects.has_acted(response)
            try:
                response = await self._exchange(request, errand, is_checked)
            except CallFailed as failure:
                raise _after_a_redirect(failure) from None
            response.redirected_to = f"{request.origin}{request.target}"
        return response

    async def _exchange_in_a_span(self, request: Request, errand: Errand, must_be_public: bool) -> Response:
        host = errand.host_of(request).removesuffix(f":{request.origin.port}")
        with tracing.requesting(request.method, host, request.origin.port, request.headers):
            try:
                response = await self._plain_exchange(request, errand, must_be_public)
            except CallFailed as failure:
                tracing.note("error.type", failure.outcome.value, is_error=True)
                raise
            tracing.note("http.response.status_code", response.status, is_error=response.status >= 400)
            return response

    async def _plain_exchange(self, request: Request, errand: Errand, must_be_public: bool) -> Response:
        if must_be_public and self._has_proxy:
            message = f"The address of {errand.host_of(request)} cannot be checked behind a proxy, so it got nothing."
            raise CallFailed(Outcome.BLOCKED, message)
        progress = errand.progress
        pool = self._pools.get(must_be_public=must_be_public, for_writes=errand.function.is_write)
        if errand.observe:
            errand.observe(request)
        sent_before, started = progress.requests_sent, time.monotonic()
        try:
            async with asyncio.timeout(progress.deadline - started):
                response = await self._wire.exchange(pool, request, progress)
        except faults.EXCHANGE_FAULTS as fault:
            if progress.requests_sent > sent_before:
                raise faults.after_sending(fault, progress.status) from None
            raise faults.before_sending(fault, errand.host_of(request)) from None
        finally:
            progress.upstream_seconds += time.monotonic() - started
        if errand.observe:
            errand.observe(response)
        return response


def _not_followed(response: Response, errand: Errand, why: egress.Forbidden) -> CallFailed:
    place = errand.guard.in_own_text(header_text(response.headers["Location"])).partition("?")[0][:200]
    message = f"The API got the request, and may have acted on it. Its redirect was not followed: {place} {why}."
    return CallFailed(Outcome.BLOCKED, message, status=response.status)


def _after_a_redirect(failure: CallFailed) -> CallFailed:
    outcome = Outcome.INTERRUPTED if failure.outcome is Outcome.UNREACHABLE else failure.outcome
    message = f"The API got the request and answered with a redirect. {failure.message}"
    return CallFailed(outcome, message, **failure.details)
