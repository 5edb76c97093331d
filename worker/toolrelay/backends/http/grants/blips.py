"""A short outage of the store, such as a restart, is waited out. A longer one is answered."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from toolrelay.stores.records import StoreUnavailable

T = TypeVar("T")

BLIP_SECONDS = 10.0
RETRY_INTERVAL = 0.25


class StoreBlips:
    """Retries through a short outage of the store, unless that has never answered: its URL may be wrong."""

    def __init__(self) -> None:
        self._ends_at = -math.inf

    async def wait_out(self, use_store: Callable[[], Awaitable[T]]) -> T:
        ends_at = math.inf  # Its own too, since the store may answer others and keep refusing this.
        while True:
            try:
                answer = await use_store()
            except StoreUnavailable:
                now = time.monotonic()
                self._ends_at = min(self._ends_at, now + BLIP_SECONDS)
                if now >= (ends_at := min(ends_at, self._ends_at)):
                    raise
                await asyncio.sleep(RETRY_INTERVAL)
            else:
                self._ends_at = math.inf
                return answer
