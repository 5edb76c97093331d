"""The route with no broker."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from toolrelay.client.replies import make_reply
from toolrelay.client.results import Reply
from toolrelay.core.calls import Envelope
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.core.settings import Settings
from toolrelay.execution.admission import extend_deadline
from toolrelay.execution.runtime import open_executor, watch_catalog
from toolrelay.formats import Turn, define_tools

_TOO_BUSY = "This call was not sent: its time ran out while it waited behind other calls."
_CANCELLED = "This call was not sent: the caller cancelled it."
_CLOSED = "This call was not sent: the client was closed."


class EmbeddedRoute:
    """The route that runs calls on an executor in this process."""

    def __init__(self, settings: Settings, reload: bool) -> None:
        self._settings = settings
        self._reload = reload
        self._is_open = False
        self._turns: set[asyncio.Task[list[CallResult]]] = set()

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
        cancellations = self._executor.cancellations
        cancellations.track(envelope)
        try:
            if self._slots.locked():
                await self._wait_for_slot(envelope)
            else:
                await self._slots.acquire()  # Returns at once, so it needs no timer.
            if not self._is_open:
                self._slots.release()
                raise CallFailed(Outcome.UNREACHABLE, _CLOSED)
            running = self._run_in_slot(turn, envelope)
            results = await (running if self._only_reads(turn) else self._outlive_caller(running, envelope))
        finally:
            cancellations.untrack(envelope)
        return make_reply(turn, results)

    async def cancel(self, message_id: str, envelope: Envelope) -> None:
        self._executor.cancellations.cancel_in_hand(message_id, envelope.actor)

    async def list_tools(self, format: str, strict: bool, envelope: Envelope) -> tuple[bytes, list[str]]:
        listed = await asyncio.to_thread(define_tools, self._executor.offered(*envelope.filters), format, strict=strict)
        return listed.json, listed.notes

    async def _run_in_slot(self, turn: Turn, envelope: Envelope) -> list[CallResult]:
        try:
            extend_deadline(turn.calls, envelope, self._executor.catalog.current, self._settings.timeout)
            return await self._executor.run_turn(turn.calls, envelope)
        finally:
            self._slots.release()

    def _only_reads(self, turn: Turn) -> bool:
        active = self._executor.catalog.current.active
        return all((function := active.get(call.name)) and not function.changes_something for call in turn.calls)

    async def _outlive_caller(
        self, running: Coroutine[Any, Any, list[CallResult]], envelope: Envelope
    ) -> list[CallResult]:
        """Cancelling the caller's task cancels the turn, but lets a write under way finish in its slot."""
        task = asyncio.create_task(running, name="run a turn")
        self._turns.add(task)
        task.add_done_callback(self._turns.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            envelope.cancel()
            raise

    async def _wait_for_slot(self, envelope: Envelope) -> None:
        try:
            async with asyncio.timeout(envelope.deadline - time.monotonic()) as timeout:
                envelope.on_cancel = lambda: None if timeout.expired() else timeout.reschedule(0)
                await self._slots.acquire()
        except TimeoutError:
            if envelope.is_cancelled:
                raise CallFailed(Outcome.CANCELLED, _CANCELLED) from None
            raise CallFailed(Outcome.EXPIRED, _TOO_BUSY) from None
        finally:
            envelope.on_cancel = None
