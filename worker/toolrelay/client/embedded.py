"""The route with no broker."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from toolrelay.client.replies import make_reply
from toolrelay.client.results import Reply
from toolrelay.core.calls import Envelope
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.settings import Settings
from toolrelay.execution.admission import extend_deadline
from toolrelay.execution.runtime import open_executor, watch_catalog
from toolrelay.formats import Turn, define_tools

_TOO_BUSY = "This call was not sent: its time ran out while it waited behind other calls."
_CLOSED = "This call was not sent: the client was closed."


class EmbeddedRoute:
    """The route that runs calls on an executor in this process."""

    def __init__(self, settings: Settings, reload: bool) -> None:
        self._settings = settings
        self._reload = reload
        self._is_open = False

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        # Thousands of calls at once would use up the process's open files.
        self._slots = asyncio.Semaphore(self._settings.concurrency)
        async with open_executor(self._settings) as self._executor:
            reloading = None
            if self._reload:
                reloading = asyncio.create_task(watch_catalog(self._executor), name="watch the catalog")
            self._is_open = True
            try:
                yield
            finally:
                self._is_open = False
                if reloading:
                    reloading.cancel()
                    await asyncio.wait([reloading])
                # Closing the pools under a write would make its outcome unknown.
                for _ in range(self._settings.concurrency):
                    await self._slots.acquire()

    async def answer(self, body: bytes, turn: Turn, envelope: Envelope) -> Reply:
        if self._slots.locked():
            await self._wait_for_slot(envelope.deadline)
        else:
            await self._slots.acquire()  # Returns at once, so it needs no timer.
        try:
            if not self._is_open:
                raise CallFailed(Outcome.UNREACHABLE, _CLOSED)
            extend_deadline(turn.calls, envelope, self._executor.catalog.current, self._settings.timeout)
            results = await self._executor.run_turn(turn.calls, envelope)
        finally:
            self._slots.release()
        return make_reply(turn, results)

    async def list_tools(self, format: str, strict: bool, envelope: Envelope) -> tuple[bytes, list[str]]:
        listed = await asyncio.to_thread(define_tools, self._executor.offered(*envelope.filters), format, strict=strict)
        return listed.json, listed.notes

    async def _wait_for_slot(self, deadline: float) -> None:
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._slots.acquire()
        except TimeoutError:
            raise CallFailed(Outcome.EXPIRED, _TOO_BUSY) from None
