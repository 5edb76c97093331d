"""The request to stop, for work that would otherwise wait on a client for ever."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import anyio


class Stopping:
    def __init__(self) -> None:
        self._requested = asyncio.Event()
        self._waits: set[anyio.CancelScope] = set()

    @property
    def is_requested(self) -> bool:
        return self._requested.is_set()

    def request(self) -> None:
        self._requested.set()
        for wait in self._waits:
            wait.cancel()

    async def wait(self) -> None:
        await self._requested.wait()

    @contextmanager
    def cuts_short(self, seconds: float | None = None) -> Iterator[None]:
        """The block ends quietly once a stop is requested, or the seconds have passed."""
        with anyio.move_on_after(seconds) as wait:
            if self.is_requested:
                wait.cancel()
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.discard(wait)
