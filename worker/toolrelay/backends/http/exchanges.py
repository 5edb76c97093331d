"""One attempt: a request, and the redirects that it leads to."""

import time
from dataclasses import replace

from toolrelay.backends.http import detailed_log, egress, errors, redirects, streams
from toolrelay.backends.http.bodies import BodyReader
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.pools import Pools
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.timeouts import Timeout, Timeouts
from toolrelay.backends.http.transport import HttpTransport
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.settings import Settings
from toolrelay.results.response import Response, header_text
from toolrelay.telemetry import tracing


class Exchanges:
    """Sends a request where the egress rules allow, and follows its redirects."""

    def __init__(self, settings: Settings) -> None:
        self._pools = Pools(settings)
        self._transport = HttpTransport()
        self._timeouts = Timeouts()
        self._has_proxy = settings.proxy is not None
        self._exchange = self._exchange_in_a_span if tracing.is_on() else self._plain_exchange

    async def close(self) -> None:
        self._timeouts.close()
        await self._pools.close()

    async def make(self, request: Request, context: RequestContext) -> Response:
        """Gives the last response, whatever its status, or raises `CallFailed`."""
        try:
            must_be_public = egress.endpoint_must_be_public(
                context.endpoint, context.function.target.spec.allow_hosts, request.origin
            )
        except egress.Forbidden as why:
            raise CallFailed(Outcome.BLOCKED, f"The host {context.host_of(request)} {why}. Nothing was sent.") from None
        response = await self._exchange(request, context, must_be_public)
        if response.status < 300:
            return response
        return await self._follow_redirects(request, response, context, must_be_public)

    async def _follow_redirects(
        self, request: Request, response: Response, context: RequestContext, home_is_checked: bool
    ) -> Response:
        home, allowed = request.origin, context.function.target.spec.allow_hosts
        auth = None if context.credentials is None else context.function.target.auth
        write_url = context.write_url or redirects.write_url(request, context.function)
        for _ in range(redirects.MAX_REDIRECTS):
            if not redirects.is_followed(request, response):
                break
            response.discard_body()
            try:
                request = redirects.next_request(request, response, context.redactor, context.function)
                if request.url == write_url:
                    raise egress.Forbidden("would get the write again")
                is_checked = (
                    home_is_checked if request.origin == home else egress.listed_must_be_public(allowed, request.origin)
                )
            except egress.Forbidden as why:
                raise _not_followed(response, context, why) from None
            # From here on, a failure is of the page that shows the result, and says nothing of the call itself.
            context.send_state.in_doubt |= redirects.has_acted(response)
            if request.origin != home:
                # Also for a redirect back home, whose address another host chose.
                auth, context = None, replace(context, tls=True)
            try:
                if auth:
                    await auth.sign(request, context)
                response = await self._exchange(request, context, is_checked)
            except CallFailed as failure:
                raise _after_a_redirect(failure) from None
            response.redirected_to = request.url
        return response

    async def _exchange_in_a_span(self, request: Request, context: RequestContext, must_be_public: bool) -> Response:
        host = context.host_of(request).removesuffix(f":{request.origin.port}")
        with tracing.requesting(request.method, host, request.origin.port, request.headers):
            try:
                response = await self._plain_exchange(request, context, must_be_public)
            except CallFailed as failure:
                tracing.note("error.type", failure.outcome.value, is_error=True)
                raise
            tracing.note("http.response.status_code", response.status, is_error=response.status >= 400)
            return response

    async def _plain_exchange(self, request: Request, context: RequestContext, must_be_public: bool) -> Response:
        if must_be_public and self._has_proxy:
            message = f"The address of {context.host_of(request)} cannot be checked behind a proxy, so it got nothing."
            raise CallFailed(Outcome.BLOCKED, message)
        send_state, is_write = context.send_state, context.function.is_write
        pool = self._pools.get(request.origin, context.tls, must_be_public, is_write)
        if context.log:
            detailed_log.log_request(context.log, request, context.redactor)
        sent_before, started = send_state.requests_sent, time.monotonic()
        timer = Timeout(self._timeouts, send_state.deadline)
        body = (context.body_reader or BodyReader)(send_state, timer, is_write=is_write)
        try:
            with timer:
                response = await self._transport.exchange(pool, request, send_state, body)
        except errors.EXCHANGE_ERRORS as error:
            if isinstance(error, TimeoutError) and (stream := await streams.so_far(body.take_unfinished(), context)):
                return stream
            if send_state.lease:
                send_state.lease.settle(0)
            if send_state.requests_sent > sent_before:
                raise errors.after_sending(error, send_state.status, has_certificate=context.tls is not True) from None
            raise errors.before_sending(error, context.host_of(request)) from None
        finally:
            send_state.upstream_seconds += time.monotonic() - started - body.waited
        if context.log:
            detailed_log.log_response(context.log, response, context.redactor)
        return response


def _not_followed(response: Response, context: RequestContext, why: egress.Forbidden) -> CallFailed:
    place = context.redactor.redact_own(header_text(response.headers["Location"])).partition("?")[0][:200]
    message = f"The API got the request, and may have acted on it. Its redirect was not followed: {place} {why}."
    return CallFailed(Outcome.BLOCKED, message, status=response.status)


def _after_a_redirect(failure: CallFailed) -> CallFailed:
    says_not_sent = failure.outcome in (Outcome.UNREACHABLE, Outcome.AUTH_FAILED, Outcome.AUTH_REQUIRED)
    outcome = Outcome.INTERRUPTED if says_not_sent else failure.outcome
    message = f"The API got the request and answered with a redirect. {failure.message}"
    return CallFailed(outcome, message, **failure.details)
