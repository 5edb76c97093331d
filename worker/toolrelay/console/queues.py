"""The depths of the queues, now and over the last minutes."""

import asyncio
import time
from collections import deque
from contextlib import aclosing

from toolrelay.admin.status import Status, watch_status
from toolrelay.console.activity import CHART_SECONDS
from toolrelay.core.settings import Settings

_INTERVAL = 2


class QueueMonitor:
    """A reader of `toolrelay status`, every two seconds."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.status = Status()
        self._depths: deque[tuple[int, int | None]] = deque(maxlen=CHART_SECONDS)
        self.dead_queue_lock = asyncio.Lock()
        """That queue takes one reader at a time, and a status may read it too."""

    async def run(self) -> None:
        """Until it is cancelled."""
        async with aclosing(watch_status(self._settings, 0)) as statuses:
            while True:
                async with self.dead_queue_lock:
                    self.status = await anext(statuses)
                self._depths.append((int(time.time()), self.depth("calls")))
                await asyncio.sleep(_INTERVAL)

    def depth(self, role: str) -> int | None:
        queue = self.status.queues.get(role)
        return queue.waiting if queue else None

    def backlog_at(self, second: int) -> int | None:
        return next((depth for read_at, depth in reversed(self._depths) if read_at <= second), None)
