"""Circuit breakers: an API that keeps failing is left alone for a while, and its calls are answered at once."""

import time
from dataclasses import dataclass

from yarl import URL

from toolrelay.core import logs
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.options import CircuitBreaker

Circuit = tuple[str, URL]
"""A function's name, and an origin."""

_MAX_CIRCUITS = 10_000
_ERRORS = (Outcome.UNREACHABLE, Outcome.INTERRUPTED, Outcome.TIMEOUT)
_ANSWERS = (Outcome.HTTP_ERROR, Outcome.API_ERROR, Outcome.BAD_RESPONSE)


@dataclass(slots=True)
class _Trouble:
    failures: int = 0
    open_until: float | None = None


class Breakers:
    def __init__(self) -> None:
        self._troubled: dict[Circuit, _Trouble] = {}

    def open_circuits(self) -> list[Circuit]:
        return [circuit for circuit, trouble in list(self._troubled.items()) if trouble.open_until is not None]

    def admit(self, circuit: Circuit, breaker: CircuitBreaker) -> None:
        """After each cooldown one call goes through, to see whether the API is back."""
        trouble = self._troubled.get(circuit) if self._troubled else None
        if trouble is None or trouble.open_until is None:
            return
        if (now := time.monotonic()) < trouble.open_until:
            message = f"This call was not sent: the API keeps failing. Try again in {breaker.cooldown:g} s."
            raise CallFailed(Outcome.CIRCUIT_OPEN, message)
        trouble.open_until = now + breaker.cooldown

    def answered(self, circuit: Circuit) -> None:
        if self._troubled and (trouble := self._troubled.pop(circuit, None)) and trouble.open_until is not None:
            logs.logger().info("circuit.closed", function=circuit[0])

    def failed(self, circuit: Circuit, breaker: CircuitBreaker, failure: CallFailed) -> None:
        if failure.outcome in _ERRORS or failure.details.get("status") in (502, 503, 504):
            self._count(circuit, breaker)
        elif failure.outcome in _ANSWERS:
            self.answered(circuit)

    def _count(self, circuit: Circuit, breaker: CircuitBreaker) -> None:
        trouble = self._troubled.setdefault(circuit, _Trouble())
        trouble.failures += 1
        if trouble.failures >= breaker.failures:
            if trouble.open_until is None:
                logs.logger().warning("circuit.opened", function=circuit[0], cooldown_s=breaker.cooldown)
            trouble.open_until = time.monotonic() + breaker.cooldown
        if len(self._troubled) > _MAX_CIRCUITS:  # A model may pick the hosts.
            del self._troubled[next(iter(self._troubled))]
