"""The route with no broker: the worker's executor, in this process."""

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


class InProcess:
    def __init__(self, settings: Settings, reload: bool) -> None:
        self._settings = settings
        self._reload = reload
        self._is_open = False

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        # Thousands of calls at once would use up the process's open files.
        self._places = asyncio.Semaphore(self._settings.concurrency)
        async with open_executor(self._settings) as self._executor:
            reloading = asyncio.create_task(watch_catalog(self._executor), name="keep fresh") if self._reload else None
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
                    await self._places.acquire()

    async def answer(self, body: bytes, turn: Turn, envelope: Envelope) -> Reply:
        await (self._wait_for_a_place(envelope.deadline) if self._places.locked() else self._places.acquire())
        try:
            if not self._is_open:
                raise CallFailed(Outcome.UNREACHABLE, _CLOSED)
            extend_deadline(turn.calls, envelope, self._executor.catalog.current, self._settings.timeout)
            results = await self._executor.run_turn(turn.calls, envelope)
        finally:
            self._places.release()
        return make_reply(turn, results)

    async def list_tools(self, format: str, strict: bool, envelope: Envelope) -> tuple[bytes, list[str]]:
        listed = await asyncio.to_thread(define_tools, self._executor.offered(envelope.only), format, strict=strict)
        return listed.json, listed.notes

    async def _wait_for_a_place(self, deadline: float) -> None:
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._places.acquire()
        except TimeoutError:
            raise CallFailed(Outcome.EXPIRED, _TOO_BUSY) from None
