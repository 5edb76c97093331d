"""From a prepared call to its result, as a list of steps."""

from collections.abc import Awaitable
from functools import partial

from toolrelay.outcomes import CallFailed, Result
from toolrelay.request.plan import Prepared
from toolrelay.request.request import Request
from toolrelay.results.reader import read_result
from toolrelay.results.response import Response
from toolrelay.settings import Settings
from toolrelay.upstream.attempts import Attempts
from toolrelay.upstream.breakers import Breakers
from toolrelay.upstream.errand import Errand, Observer
from toolrelay.upstream.pages import Pages
from toolrelay.upstream.progress import Progress
from toolrelay.upstream.sender import Sender
from toolrelay.upstream.throttle import Throttle
from toolrelay.upstream.tokens import Tokens

_BEARER = "Bearer "


class Caller:
    def __init__(self, settings: Settings) -> None:
        self.breakers = Breakers()
        self._attempts = Attempts(settings)
        self._throttle = Throttle(settings)
        self._sender = Sender(self._attempts, self._throttle)
        self._tokens = Tokens(self._attempts)

    async def close(self) -> None:
        self._tokens.close()
        await self._attempts.close()
        await self._throttle.windows.close()

    def call(self, prepared: Prepared, progress: Progress, observe: Observer | None) -> Awaitable[Result]:
        """Gives an `ok` result, or raises `CallFailed`."""
        function = prepared.function
        prepared.guard.tokens = self._tokens.redactor
        errand = Errand(function, function.endpoint, prepared.guard, progress, observe)
        if most := function.spec.max_concurrency:
            return self._in_a_free_place(prepared, errand, most)
        return self._through_breaker(prepared, errand)

    async def _in_a_free_place(self, prepared: Prepared, errand: Errand, most: int) -> Result:
        async with self._throttle.place(prepared.function.name, most, errand.progress.deadline):
            return await self._through_breaker(prepared, errand)

    async def _through_breaker(self, prepared: Prepared, errand: Errand) -> Result:
        if not (breaker := prepared.function.spec.circuit_breaker):
            return await self._fetch(prepared, errand)
        circuit = prepared.function.name, prepared.request.origin
        self.breakers.admit(circuit, breaker)
        try:
            result = await self._fetch(prepared, errand)
        except CallFailed as failure:
            if errand.progress.is_held():  # Else the worker broke the call off, and the API is not to blame.
                self.breakers.failed(circuit, breaker, failure)
            raise
        self.breakers.answered(circuit)
        return result

    async def _fetch(self, prepared: Prepared, errand: Errand) -> Result:
        spec, token_request = prepared.function.spec, prepared.token_request
        send = partial(self._send_with_token, token_request) if token_request else self._sender.send
        if spec.pagination:
            return await Pages(prepared, spec.pagination, lambda request: send(request, errand)).collect()
        return await read_result(await send(prepared.request, errand), spec.response.options, prepared.guard)

    async def _send_with_token(self, token_request: Request, request: Request, errand: Errand) -> Response:
        async def send(refused: str | None = None) -> Response:
            request.headers["Authorization"] = _BEARER + await self._tokens.get(token_request, errand, refused)
            return await self._sender.send(request, errand)

        progress = errand.progress
        try:
            return await send()
        except CallFailed as failure:
            # A 401 says that nothing was done, unless it is from a page that the call was redirected to.
            if failure.details.get("status") != 401 or (progress.in_doubt and not errand.function.is_safe_to_repeat):
                raise
            sent_before = progress.requests_sent
            try:
                return await send(refused=request.headers["Authorization"].removeprefix(_BEARER))
            except CallFailed as again:
                raise (again if progress.requests_sent > sent_before else failure) from None
