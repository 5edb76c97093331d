"""The sliding windows of rate limits: the worker's own, or the fleet's in the ledger."""

import asyncio
import math
import time
from contextlib import suppress
from functools import cached_property
from typing import Any

from toolrelay.core.settings import Settings
from toolrelay.functions.options import RateLimit
from toolrelay.stores.valkey import client_options

_SECONDS_TO_ANSWER = 1.0
_SECONDS_WITHOUT_LEDGER = 5.0
_MIN_WAIT = 0.002


class Windows:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ledger_is_down_until = 0.0

    async def take(self, key: str, limit: RateLimit) -> float:
        """0 if a request may go, and is now counted. Else the seconds until one may."""
        if self._settings.ledger_url and time.monotonic() >= self._ledger_is_down_until:
            # Without the ledger, each worker keeps to the limit by itself.
            with suppress(OSError, *self._shared.base_exceptions):
                async with asyncio.timeout(_SECONDS_TO_ANSWER):
                    return await _take(self._shared, key, limit.requests, math.ceil(limit.per))
            self._ledger_is_down_until = time.monotonic() + _SECONDS_WITHOUT_LEDGER
        return await _take(self._own, key, limit.requests, limit.per)

    async def close(self) -> None:
        if "_shared" in vars(self):
            await self._shared.bridge.get_connection().aclose()

    @cached_property
    def _own(self) -> Any:
        from limits.aio.storage import MemoryStorage

        return MemoryStorage()

    @cached_property
    def _shared(self) -> Any:
        from limits.aio.storage import RedisStorage

        url = self._settings.ledger_url or ""
        options = client_options(url, self._settings.ca_file)
        return RedisStorage(url, implementation="valkey", key_prefix="toolrelay:rate", **options)


async def _take(storage: Any, key: str, requests: int, seconds: float) -> float:
    if await storage.acquire_entry(key, requests, seconds):
        return 0
    oldest, count = await storage.get_moving_window(key, requests, seconds)
    return max(float(oldest) + seconds - time.time(), _MIN_WAIT) if count >= requests else _MIN_WAIT
