"""From a prepared call to its result, as a list of steps."""

from collections.abc import Awaitable
from functools import partial

from toolrelay.backends.http.auth.tokens import Tokens
from toolrelay.backends.http.context import Observer, RequestContext
from toolrelay.backends.http.exchanges import Exchanges
from toolrelay.backends.http.pages import Pages
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.sender import Sender
from toolrelay.core.outcomes import CallFailed, Result
from toolrelay.core.send_state import SendState
from toolrelay.core.settings import Settings
from toolrelay.execution.scheduling.breakers import Breakers
from toolrelay.execution.scheduling.throttle import Throttle
from toolrelay.functions.preparation import Prepared
from toolrelay.results.reader import read_result
from toolrelay.results.response import Response

_BEARER = "Bearer "


class HttpBackend:
    def __init__(self, settings: Settings) -> None:
        self.breakers = Breakers()
        self._attempts = Exchanges(settings)
        self._throttle = Throttle(settings)
        self._sender = Sender(self._attempts, self._throttle)
        self._tokens = Tokens(self._attempts)

    async def close(self) -> None:
        self._tokens.close()
        await self._attempts.close()
        await self._throttle.windows.close()

    def call(self, prepared: Prepared, send_state: SendState, observe: Observer | None) -> Awaitable[Result]:
        """Gives an `ok` result, or raises `CallFailed`."""
        function = prepared.function
        prepared.redactor.tokens = self._tokens.redactor
        context = RequestContext(function, function.endpoint, prepared.redactor, send_state, observe)
        if most := function.spec.max_concurrency:
            return self._in_a_free_place(prepared, context, most)
        return self._through_breaker(prepared, context)

    async def _in_a_free_place(self, prepared: Prepared, context: RequestContext, most: int) -> Result:
        async with self._throttle.place(prepared.function.name, most, context.send_state.deadline):
            return await self._through_breaker(prepared, context)

    async def _through_breaker(self, prepared: Prepared, context: RequestContext) -> Result:
        if not (breaker := prepared.function.spec.circuit_breaker):
            return await self._fetch(prepared, context)
        circuit = prepared.function.name, prepared.request.origin
        self.breakers.admit(circuit, breaker)
        try:
            result = await self._fetch(prepared, context)
        except CallFailed as failure:
            if context.send_state.owns_delivery():  # Else the worker broke the call off, and the API is not to blame.
                self.breakers.failed(circuit, breaker, failure)
            raise
        self.breakers.answered(circuit)
        return result

    async def _fetch(self, prepared: Prepared, context: RequestContext) -> Result:
        spec, token_request = prepared.function.spec, prepared.token_request
        send = partial(self._send_with_token, token_request) if token_request else self._sender.send
        if spec.pagination:
            return await Pages(prepared, spec.pagination, lambda request: send(request, context)).collect()
        return await read_result(await send(prepared.request, context), spec.response.options, prepared.redactor)

    async def _send_with_token(self, token_request: Request, request: Request, context: RequestContext) -> Response:
        async def send(refused: str | None = None) -> Response:
            request.headers["Authorization"] = _BEARER + await self._tokens.get(token_request, context, refused)
            return await self._sender.send(request, context)

        send_state = context.send_state
        try:
            return await send()
        except CallFailed as failure:
            # A 401 says that nothing was done, unless it is from a page that the call was redirected to.
            if failure.details.get("status") != 401 or (send_state.in_doubt and not context.function.is_safe_to_repeat):
                raise
            sent_before = send_state.requests_sent
            try:
                return await send(refused=request.headers["Authorization"].removeprefix(_BEARER))
            except CallFailed as again:
                raise (again if send_state.requests_sent > sent_before else failure) from None
