"""Timeouts that share one timer, where `asyncio.timeout` would set one for each request."""

import asyncio
from types import TracebackType

from toolrelay.core.deadlines import Deadlines


class Timeouts(Deadlines["Timeout"]):
    """The timeouts that are running."""

    def __init__(self) -> None:
        super().__init__(Timeout.expire)


class Timeout:
    """A `with` block that ends in `TimeoutError` at its deadline, which is on the clock of `time.monotonic`."""

    __slots__ = ("_deadline", "_earlier_cancels", "_task", "_timeouts")

    def __init__(self, timeouts: Timeouts, deadline: float) -> None:
        task = asyncio.current_task(timeouts.loop)
        assert task
        self._timeouts, self._deadline, self._task = timeouts, deadline, task
        self._earlier_cancels = task.cancelling()

    def __enter__(self) -> None:
        self._timeouts.set(self, self._deadline)

    def __exit__(self, kind: type[BaseException] | None, _error: object, _traceback: TracebackType | None) -> None:
        has_expired = self._timeouts.pending.pop(self, None) is None
        if has_expired and self._task.uncancel() <= self._earlier_cancels and kind is asyncio.CancelledError:
            raise TimeoutError from None

    def move_to(self, deadline: float) -> None:
        if self in self._timeouts.pending:
            self._timeouts.set(self, deadline)

    def expire(self) -> None:
        self._task.cancel()
