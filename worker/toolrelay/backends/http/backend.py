"""The HTTP back end: from a prepared call to its result."""

from toolrelay.backends.base import Backend, Invocation
from toolrelay.backends.http.auth.tokens import Tokens
from toolrelay.backends.http.certificates import Certificates
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.pages import Pages
from toolrelay.backends.http.sender import Sender
from toolrelay.backends.http.target import HttpTarget
from toolrelay.core.outcomes import CallResult
from toolrelay.core.settings import Settings
from toolrelay.results.reader import read_result
from toolrelay.stores.store import Store


class HttpBackend(Backend):
    """Sends a function's request, page by page if it has pages, and reads the response."""

    target_type = HttpTarget

    def __init__(self, settings: Settings, store: Store | None) -> None:
        from toolrelay.backends.http.exchanges import Exchanges  # Checking a catalog need not load aiohttp.

        super().__init__(settings, store)
        self.exchanges = Exchanges(settings)
        self._sender = Sender(self.exchanges)
        self.tokens = Tokens(self.exchanges)
        self.certificates = Certificates(settings.ca_file)

    async def close(self) -> None:
        self.tokens.close()
        await self.exchanges.close()

    async def send(self, invocation: Invocation) -> CallResult:
        prepared = invocation.prepared
        function, request, redactor = prepared.function, prepared.request, prepared.redactor
        target: HttpTarget = function.target
        spec = target.spec
        if spec.idempotency_header:
            request.headers[spec.idempotency_header] = invocation.key
        if invocation.traceparent:
            request.headers["traceparent"] = invocation.traceparent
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
        if spec.tls:
            context.tls = await self.certificates.context_for(spec.tls, function.parameters, prepared.values)
        if spec.pagination:
            pages = Pages(prepared, spec.pagination, lambda page: self._sender.send(page, context, invocation.pacer))
            return await pages.collect()
        response = await self._sender.send(request, context, invocation.pacer)
        return await read_result(response, prepared.options, redactor)
