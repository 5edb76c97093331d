"""Sees parking on the workers' connections, early enough for a fault to strike before the broker has answered."""

import asyncio
from functools import partial

from tests.support.chaos.history import Moment

_WAITING_QUEUE = b".waiting."
_PARKED_HEADER = b"x-toolrelay-parked-since"


class Wiretap:
    def __init__(self, relays):
        self.parked = 0
        self._awaited = {}
        for at, relay in enumerate(relays):
            relay.on_chunk = partial(self._read, at)

    async def seen(self, moment, count):
        """Waits for so many batches of messages, and gives the worker of the last."""
        for _ in range(count):
            self._awaited[moment] = asyncio.get_running_loop().create_future()
            at = await self._awaited[moment]
        return at

    def _read(self, at, chunk, is_from_client):
        if _WAITING_QUEUE in chunk and (count := chunk.count(_PARKED_HEADER)):
            self.parked += count if is_from_client else 0
            awaited = self._awaited.pop(Moment.PARKING if is_from_client else Moment.TAKING_BACK, None)
            if awaited and not awaited.done():
                awaited.set_result(at)
