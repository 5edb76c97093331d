"""The gate of an API that has asked to be called less often."""

import math

from toolrelay.execution.scheduling.gates import Gate

_FIRST_PAUSE = 0.1
_MAX_PAUSE = 5.0
_MIN_RATE = 10.0
_SLOW_START_DOUBLING = 0.25
_DOUBLING_SECONDS = 4.0
_RECOVERY_SECONDS = 10.0
# Timers fire late, so a little of the unused time may be made up for.
_MAX_CATCH_UP = 0.02


class Throttle(Gate):
    """Pauses an API's calls after a 429 or a `Retry-After`, and then paces them.

    The pace starts just under the rate that the API last accepted, and rises ever faster until the API objects again.
    """

    reason = "the API has asked for fewer calls"

    def __init__(self) -> None:
        self._paused_at = self._resumes_at = self._next_at = -math.inf
        self._known_rate: float | None = None
        self._accepted = 0
        self._pauses_in_vain = 0

    def opens_at(self, now: float) -> float:
        return max(self._resumes_at, self._next_at)

    def earliest(self, now: float, ahead: int) -> float:
        return max(now, self._resumes_at)

    def enter(self, now: float) -> None:
        self._next_at = max(self._next_at, self._resumes_at, now - _MAX_CATCH_UP) + 1 / self._rate(now)

    def accepted(self, now: float) -> None:
        self._accepted += now >= self._resumes_at

    def rejected(self, now: float, sent_at: float, retry_after: float | None) -> None:
        if sent_at >= self._paused_at and now >= self._resumes_at:  # Else it was on its way when the pause began.
            elapsed = now - self._resumes_at
            if self._accepted and elapsed < _RECOVERY_SECONDS:
                self._known_rate = max(0.9 * self._accepted / max(elapsed, 1 / _MIN_RATE), _MIN_RATE)
            self._pauses_in_vain = 0 if self._accepted else min(self._pauses_in_vain + 1, 10)
            self._paused_at, self._accepted = now, 0
            self._resumes_at = now + min(_FIRST_PAUSE * 2.0 ** max(self._pauses_in_vain - 1, 0), _MAX_PAUSE)
        self._resumes_at = max(self._resumes_at, now + (retry_after or 0))

    def is_idle(self, now: float) -> bool:
        return now >= self._resumes_at + _RECOVERY_SECONDS

    def _rate(self, now: float) -> float:
        elapsed = min(max(now - self._resumes_at, 0), _RECOVERY_SECONDS)
        if self._known_rate is None:
            return _MIN_RATE * math.exp2(elapsed / _SLOW_START_DOUBLING)
        return self._known_rate * math.exp2((elapsed / _DOUBLING_SECONDS) ** 3)
