"""Where calls wait: for a rate limit, for a free place, or because the API asked.

No more than a quarter of the worker's calls wait at one place, so that one API cannot take up all of them.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.settings import Settings
from toolrelay.execution.scheduling.windows import Windows
from toolrelay.functions.function import Function


class Throttle:
    def __init__(self, settings: Settings) -> None:
        self._queue = settings.queue
        self._most_waiting = max(settings.concurrency // 4, 1)
        self._waiting: Counter[Hashable] = Counter()
        self._lines: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._places: dict[tuple[str, int], asyncio.Semaphore] = {}
        self.windows = Windows(settings)

    async def wait_for_rate(self, function: Function, deadline: float) -> None:
        if not (limit := function.spec.rate_limit):
            return
        key = f"group/{limit.group}" if limit.group else f"function/{self._queue}/{function.name}"
        if not self._waiting[key] and not await self.windows.take(key, limit):
            return
        refusal = _refusal(f"{limit.requests} requests in {limit.per:g} s")
        async with self._waiting_at(key, deadline, refusal), self._lines[key]:
            while seconds := await self.windows.take(key, limit):
                if time.monotonic() + seconds >= deadline:
                    raise refusal
                await asyncio.sleep(seconds)

    @asynccontextmanager
    async def place(self, function: str, most: int, deadline: float) -> AsyncIterator[None]:
        places = self._places.setdefault((function, most), asyncio.Semaphore(most))
        if places.locked():
            async with self._waiting_at(places, deadline, _refusal(f"{most} calls at once")):
                await places.acquire()
        else:
            await places.acquire()
        try:
            yield
        finally:
            places.release()

    async def wait_as_asked(self, function: Function, seconds: float) -> bool:
        if self._waiting[function.name] >= self._most_waiting:
            return False
        self._waiting[function.name] += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            self._waiting[function.name] -= 1
        return True

    @asynccontextmanager
    async def _waiting_at(self, place: Hashable, deadline: float, refusal: CallFailed) -> AsyncIterator[None]:
        if self._waiting[place] >= self._most_waiting:
            raise refusal
        self._waiting[place] += 1
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                yield
        except TimeoutError:
            raise refusal from None
        finally:
            self._waiting[place] -= 1


def _refusal(limit: str) -> CallFailed:
    return CallFailed(
        Outcome.RATE_LIMITED, f"This call was not sent: the function is at its limit of {limit}. Try later."
    )
