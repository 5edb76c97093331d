"""A function's `maxConcurrency` and circuit breaker, round its back end."""

from collections.abc import Awaitable

from toolrelay.backends.base import Backend, Invocation
from toolrelay.core.outcomes import CallFailed, CallResult
from toolrelay.core.settings import Settings
from toolrelay.execution.scheduling.breakers import Breakers
from toolrelay.execution.scheduling.throttle import Throttle


class Limits:
    """The limits and breakers of one executor."""

    def __init__(self, settings: Settings) -> None:
        self.breakers = Breakers()
        self.throttle = Throttle(settings)

    async def close(self) -> None:
        await self.throttle.windows.close()

    def run(self, backend: Backend, invocation: Invocation) -> Awaitable[CallResult]:
        if most := invocation.prepared.function.spec.max_concurrency:
            return self._in_a_slot(backend, invocation, most)
        return self._through_breaker(backend, invocation)

    async def _in_a_slot(self, backend: Backend, invocation: Invocation, most: int) -> CallResult:
        async with self.throttle.place(invocation.prepared.function.name, most, invocation.send_state.deadline):
            return await self._through_breaker(backend, invocation)

    async def _through_breaker(self, backend: Backend, invocation: Invocation) -> CallResult:
        function = invocation.prepared.function
        if not (breaker := function.spec.circuit_breaker):
            return await backend.send(invocation)
        circuit = function.name, function.target.destination(invocation.prepared.request)
        self.breakers.admit(circuit, breaker)
        try:
            result = await backend.send(invocation)
        except CallFailed as failure:
            if (
                invocation.send_state.owns_delivery()
            ):  # Else the worker broke the call off, and the API is not to blame.
                self.breakers.failed(circuit, breaker, failure)
            raise
        self.breakers.answered(circuit)
        return result
