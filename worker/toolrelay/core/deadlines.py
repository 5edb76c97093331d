"""Many deadlines on one timer. Nearly all are met, and a timer for each would cost more than the work it guards."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

_RESOLUTION = 0.002
_SCAN_SECONDS_EACH = 1e-6
"""The resolution grows with the number of deadlines, so that looking through them takes little of the time."""


class Deadlines(Generic[T]):
    """Deadlines by item, on the clock of `time.monotonic`. An item that is still `pending` at its own has expired."""

    def __init__(self, on_expiry: Callable[[T], None]) -> None:
        self.pending: dict[T, float] = {}
        self._on_expiry = on_expiry
        self._fires_at = math.inf
        self._timer: asyncio.TimerHandle | None = None

    @cached_property
    def loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def set(self, item: T, deadline: float) -> None:
        self.pending[item] = deadline
        if deadline < self._fires_at:
            self._fire_at(deadline)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._fires_at = None, math.inf

    def _fire_at(self, moment: float) -> None:
        self.close()
        if moment < math.inf:
            delay = max(moment - time.monotonic(), _RESOLUTION, len(self.pending) * _SCAN_SECONDS_EACH)
            self._timer, self._fires_at = self.loop.call_later(delay, self._fire), moment

    def _fire(self) -> None:
        now = time.monotonic()
        for item in [item for item, deadline in self.pending.items() if deadline <= now]:
            del self.pending[item]
            self._on_expiry(item)
        self._fire_at(min(self.pending.values(), default=math.inf))
