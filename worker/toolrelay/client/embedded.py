"""The route with no broker."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from toolrelay.client.replies import make_reply
from toolrelay.client.results import Reply
from toolrelay.core import exactjson
from toolrelay.core.calls import Envelope
from toolrelay.core.connections import ConnectionRequest
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.core.settings import Settings
from toolrelay.execution.admission import extend_deadline
from toolrelay.execution.listing import list_tools
from toolrelay.execution.runtime import open_executor, watch_catalog
from toolrelay.formats import InvalidMessage, Turn
from toolrelay.formats.listing import Listing, ListingRequest

_CLOSED = "This call was not sent: the client was closed."


class EmbeddedRoute:
    """The route that runs calls on an executor in this process."""

    def __init__(self, settings: Settings, reload: bool) -> None:
        self._settings = settings
        self._reload = reload
        self._is_open = False
        self._running = 0
        self._all_ended: asyncio.Future[None] | None = None
        self._turns: set[asyncio.Task[list[CallResult]]] = set()
        self._changes: set[asyncio.Task[dict[str, str]]] = set()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with open_executor(self._settings) as self.executor:
            reloading = None
            if self._reload:
                reloading = asyncio.create_task(watch_catalog(self.executor), name="watch the catalog")
            self._is_open = True
            try:
                yield
            finally:
                self._is_open = False
                if reloading:
                    reloading.cancel()
                    await asyncio.wait([reloading])
                # Closing the pools under a write would make its outcome unknown.
                self.executor.scheduling.room.drop_unstarted(CallFailed(Outcome.UNREACHABLE, _CLOSED))
                await asyncio.gather(*self._changes, return_exceptions=True)
                if self._running:
                    self._all_ended = asyncio.get_running_loop().create_future()
                    await self._all_ended

    async def answer(self, body: bytes, turn: Turn, envelope: Envelope) -> Reply:
        cancellations = self.executor.cancellations
        cancellations.track(envelope)
        try:
            running = self._run(turn, envelope)
            results = await (running if self._only_reads(turn) else self._outlive_caller(running, envelope))
        finally:
            cancellations.untrack(envelope)
        return make_reply(turn, results)

    async def cancel(self, message_id: str, envelope: Envelope) -> None:
        self.executor.cancellations.cancel_tracked(message_id, envelope.actor)

    async def list_tools(self, request: ListingRequest, known_revision: str | None, envelope: Envelope) -> Listing:
        offers = self.executor.offers
        try:
            return await asyncio.to_thread(lambda: list_tools(offers.get(envelope.filters), request, known_revision))
        except InvalidMessage as error:
            raise ToolrelayError(str(error)) from None

    async def change_connection(self, request: ConnectionRequest, body: bytes, envelope: Envelope) -> dict[str, str]:
        """It outlives a cancelled caller, who could otherwise leave a change that other workers never hear of."""
        task = asyncio.create_task(self.executor.connector.answer(request, exactjson.loads(body), envelope))
        self._changes.add(task)
        task.add_done_callback(self._changes.discard)
        return await asyncio.shield(task)

    async def _run(self, turn: Turn, envelope: Envelope) -> list[CallResult]:
        if not self._is_open:
            raise CallFailed(Outcome.UNREACHABLE, _CLOSED)
        self._running += 1
        try:
            extend_deadline(turn.calls, envelope, self.executor.catalog.current, self._settings.timeout)
            return await self.executor.run_turn(turn.calls, envelope)
        finally:
            self._running -= 1
            if not self._running and self._all_ended and not self._all_ended.done():
                self._all_ended.set_result(None)

    def _only_reads(self, turn: Turn) -> bool:
        active = self.executor.catalog.current.active
        return all((function := active.get(call.name)) and not function.changes_something for call in turn.calls)

    async def _outlive_caller(
        self, running: Coroutine[Any, Any, list[CallResult]], envelope: Envelope
    ) -> list[CallResult]:
        """Cancelling the caller's task cancels the turn, but lets a write under way finish."""
        task = asyncio.create_task(running, name="run a turn")
        self._turns.add(task)
        task.add_done_callback(self._turns.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            envelope.cancel()
            raise
