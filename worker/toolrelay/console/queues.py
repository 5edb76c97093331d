"""The depths of the queues, now and over the last minutes."""

import asyncio
import math
import time
from collections import deque
from contextlib import aclosing

from toolrelay.admin.status import Status, watch_status
from toolrelay.console.activity import CHART_SECONDS
from toolrelay.core.settings import Settings

_INTERVAL = 2
_MAX_AGE = 10


class QueueMonitor:
    """A reader of `toolrelay status`. That is work for the broker, so it rests while no page is open."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._status = Status()
        self._wanted_at = -math.inf
        self._is_wanted = asyncio.Event()
        self._depths: deque[tuple[int, int | None]] = deque(maxlen=CHART_SECONDS)
        self.dead_queue_lock = asyncio.Lock()
        """That queue takes one reader at a time, and a status may read it too."""

    async def run(self) -> None:
        """Until it is cancelled."""
        async with aclosing(watch_status(self._settings, 0)) as statuses:
            while True:
                if time.monotonic() - self._wanted_at > CHART_SECONDS:
                    self._status = Status()
                    self._is_wanted.clear()
                    await self._is_wanted.wait()
                async with self.dead_queue_lock:
                    self._status = await anext(statuses)
                self._depths.append((int(time.time()), depth_of(self._status, "calls")))
                await asyncio.sleep(_INTERVAL)

    def latest(self) -> Status:
        """Asking keeps it reading for a while."""
        self._wanted_at = time.monotonic()
        self._is_wanted.set()
        return self._status

    def backlog_at(self, second: int) -> int | None:
        return next((depth for read_at, depth in reversed(self._depths) if 0 <= second - read_at < _MAX_AGE), None)


def depth_of(status: Status, role: str) -> int | None:
    return status.queues[role].waiting if role in status.queues else None
