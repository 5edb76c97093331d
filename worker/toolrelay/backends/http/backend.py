"""The HTTP back end: from a prepared call to its result."""

from dataclasses import replace
from typing import Any

from toolrelay.backends.base import Backend, Invocation
from toolrelay.backends.http.auth.tokens import Tokens
from toolrelay.backends.http.certificates import Certificates
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.grants.cache import ConnectionCache
from toolrelay.backends.http.grants.fetches import GrantFetches
from toolrelay.backends.http.pages import Pages
from toolrelay.backends.http.polling.poller import Poller
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.sender import Sender
from toolrelay.backends.http.target import HttpTarget
from toolrelay.core.outcomes import CallResult
from toolrelay.core.settings import Settings
from toolrelay.results.reader import read_result
from toolrelay.results.response import Response
from toolrelay.stores.store import Store


class HttpBackend(Backend):
    """Sends a function's request, follows its pages or polls it, and reads the response."""

    target_type = HttpTarget

    def __init__(self, settings: Settings, store: Store | None) -> None:
        from toolrelay.backends.http.exchanges import Exchanges  # Checking a catalog need not load aiohttp.

        super().__init__(settings, store)
        self.exchanges = Exchanges(settings)
        self._sender = Sender(self.exchanges)
        grants = GrantFetches(store) if store else None
        self.tokens = Tokens(self.exchanges, grants, ConnectionCache(grants) if grants else None)
        self.certificates = Certificates(settings.ca_file)

    async def close(self) -> None:
        await self.tokens.close()
        await self.exchanges.close()

    async def send(self, invocation: Invocation, resumed: Any = None) -> CallResult:
        prepared = invocation.prepared
        function, request, redactor = prepared.function, prepared.request, prepared.redactor
        target: HttpTarget = function.target
        spec = target.spec
        if spec.idempotency_header:
            request.headers[spec.idempotency_header] = invocation.key
        if traceparent := invocation.envelope.traceparent:
            request.headers["traceparent"] = traceparent
        redactor.tokens = self.tokens.redactor
        context = RequestContext(
            function,
            target.endpoint,
            redactor,
            invocation.send_state,
            self.tokens,
            request.credentials,
            invocation.log,
        )
        if not target.is_plain:
            return await self._send_in_steps(invocation, context, resumed)
        response = await self._sender.send(request, context, invocation.pacer)
        return await read_result(response, prepared.options, redactor)

    async def resume(self, invocation: Invocation, state: Any) -> CallResult:
        if not invocation.prepared.function.target.may_stay_pending:
            return await super().resume(invocation, state)
        return await self.send(invocation, state)

    async def _send_in_steps(self, invocation: Invocation, context: RequestContext, resumed: Any) -> CallResult:
        prepared, spec = invocation.prepared, context.function.target.spec
        if spec.tls:
            context.tls = await self.certificates.context_for(spec.tls, prepared.function.parameters, prepared.values)

        async def send(request: Request) -> Response:
            return await self._sender.send(request, replace(context, credentials=request.credentials), invocation.pacer)

        if spec.pagination:
            return await Pages(prepared, spec.pagination, send).collect()
        if spec.poll:
            poller = Poller(spec.poll, self._sender, invocation, context)
            return await (poller.start() if resumed is None else poller.resume(resumed))
        return await read_result(await send(prepared.request), prepared.options, prepared.redactor)
