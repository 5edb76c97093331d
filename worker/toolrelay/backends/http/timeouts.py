"""Timeouts that share one timer. Nearly every request ends in time, and `asyncio.timeout` sets a timer for each."""

import asyncio
import math
import time
from types import TracebackType

_RESOLUTION = 0.002


class Timeouts:
    """The timeouts that are running, and one timer for the earliest."""

    def __init__(self) -> None:
        self.running: set[Timeout] = set()
        self.fires_at = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def fire_at(self, moment: float) -> None:
        self.close()
        if moment < math.inf:
            delay = max(moment - time.monotonic(), _RESOLUTION)
            self._timer, self.fires_at = asyncio.get_running_loop().call_later(delay, self._fire), moment

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self.fires_at = None, math.inf

    def _fire(self) -> None:
        now = time.monotonic()
        for timeout in [each for each in self.running if each.deadline <= now]:
            self.running.remove(timeout)
            timeout.task.cancel()
        self.fire_at(min((each.deadline for each in self.running), default=math.inf))


class Timeout:
    """A `with` block that ends in `TimeoutError` at its deadline, which is on the clock of `time.monotonic`."""

    __slots__ = ("_earlier_cancels", "_timeouts", "deadline", "task")

    def __init__(self, timeouts: Timeouts, deadline: float) -> None:
        task = asyncio.current_task()
        assert task
        self._timeouts, self.deadline, self.task = timeouts, deadline, task
        self._earlier_cancels = task.cancelling()

    def __enter__(self) -> None:
        self._timeouts.running.add(self)
        self.move_to(self.deadline)

    def __exit__(self, kind: type[BaseException] | None, _error: object, _traceback: TracebackType | None) -> None:
        if self in self._timeouts.running:
            self._timeouts.running.remove(self)
        elif self.task.uncancel() <= self._earlier_cancels and kind is asyncio.CancelledError:
            raise TimeoutError from None

    def move_to(self, deadline: float) -> None:
        self.deadline = deadline
        if deadline < self._timeouts.fires_at:
            self._timeouts.fire_at(deadline)
