"""The fleet's rate limits, as sliding windows in the ledger."""

import asyncio
import math
import time
from contextlib import suppress
from functools import cached_property
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.settings import Settings
from toolrelay.execution.scheduling.limits import Route
from toolrelay.functions.limits import Scope
from toolrelay.functions.options import RateLimit
from toolrelay.stores.valkey import client_options

_TIMEOUT = 1.0
_LEDGER_RETRY_INTERVAL = 5.0
_MIN_WAIT = 0.002


class FleetRates:
    """A second count after a worker's own. While the ledger is down, that one alone holds."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._url, self._settings = url, settings
        self._down_until = 0.0

    async def take(self, route: Route, scope: Scope, limit: RateLimit) -> float:
        """0 if a request may go, and is now counted. Else the seconds until one may."""
        if time.monotonic() >= self._down_until:
            with suppress(OSError, *self._storage.base_exceptions):
                async with asyncio.timeout(_TIMEOUT):
                    return await self._take(self._key(route, scope, limit), limit.requests, math.ceil(limit.per))
            self._down_until = time.monotonic() + _LEDGER_RETRY_INTERVAL
        return 0

    async def close(self) -> None:
        if "_storage" in vars(self):
            await self._storage.bridge.get_connection().aclose()

    @cached_property
    def _storage(self) -> Any:
        from limits.aio.storage import RedisStorage

        options = client_options(self._url, self._settings.ca_file)
        return RedisStorage(self._url, implementation="valkey", key_prefix="toolrelay:rate", **options)

    def _key(self, route: Route, scope: Scope, limit: RateLimit) -> str:
        (kind, name), holder = scope, route.quota_holder(limit.by)
        key = f"group/{name}" if kind == "group" else f"{kind}/{self._settings.queue}/{name}"
        return f"{key}/{exactjson.digest(list(holder))}" if holder else key

    async def _take(self, key: str, requests: int, seconds: float) -> float:
        if await self._storage.acquire_entry(key, requests, seconds):
            return 0
        oldest, count = await self._storage.get_moving_window(key, requests, seconds)
        return max(float(oldest) + seconds - time.time(), _MIN_WAIT) if count >= requests else _MIN_WAIT
