"""The scheduler on the event loop."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from toolrelay.core.calls import Envelope
from toolrelay.core.deadlines import Deadlines
from toolrelay.core.outcomes import CallFailed
from toolrelay.execution.scheduling.gates import Gate
from toolrelay.execution.scheduling.scheduler import Flow, Scheduler, Ticket

_MIN_TIMER = 0.001


class Park(Exception):
    """Ends the wait of a message of which nothing has started, so that it can go on waiting in the broker."""

    def __init__(self, envelope: Envelope, ticket: Ticket) -> None:
        assert ticket.flow
        self.envelope, self.flow = envelope, ticket.flow
        self.new_as = ticket.shares.newcomers.get(ticket.keys) if ticket.shares else None
        """For a newcomer to the reserve, which of its share keys was new."""


class _Waiter(NamedTuple):
    settled: asyncio.Future[None]
    envelope: Envelope


class WaitingRoom:
    """Where calls wait in memory."""

    def __init__(self) -> None:
        self.scheduler = Scheduler()
        self.on_change: Callable[[], None] = lambda: None
        """Told whenever waiting calls have been looked at."""
        self._waiters: dict[Ticket, _Waiter] = {}
        self._deadlines = Deadlines(self._refuse)
        self.is_due = False
        self.max_overtaken: int | None = None
        """While it is set, a new message with more of its flow parked than this joins them, even with a slot free."""
        self._timer: asyncio.TimerHandle | None = None

    def try_start(self, ticket: Ticket, gates: Sequence[Gate], now: float) -> bool:
        """Starts it at once, unless that could pass somebody who waits."""
        is_next = not self._waiters or not (gates or self.is_due)
        return is_next and now < ticket.deadline and self.scheduler.try_start(ticket, gates, now)

    def park_if_behind(self, ticket: Ticket, envelope: Envelope) -> None:
        """Raises `Park` if starting it would overtake too many, or `CallFailed` if its turn would come too late."""
        if self.max_overtaken is not None:
            self._park_if_more_ahead(ticket, envelope, self.max_overtaken)

    def _park_if_more_ahead(self, ticket: Ticket, envelope: Envelope, allowed: int) -> None:
        if self.scheduler.parked_ahead(ticket) > allowed:
            if refusal := self.scheduler.hopeless(ticket, self.scheduler.parked_ahead(ticket), time.monotonic()):
                raise refusal
            self.scheduler.count_parked(ticket, 1)
            raise Park(envelope, ticket)

    async def wait(self, ticket: Ticket, envelope: Envelope) -> None:
        """Returns when it has started. Raises `CallFailed` or `Park`. If cancelled, it may have started too."""
        now = time.monotonic()
        # It lacks only a slot, so `park_newcomers` would pick it in a moment.
        if self.max_overtaken is not None and not self.is_due and now < ticket.deadline and not ticket.gates():
            self._park_if_more_ahead(ticket, envelope, 0)
        if self.scheduler.submit(ticket, now):
            settled: asyncio.Future[None] = self._deadlines.loop.create_future()
            self._waiters[ticket] = _Waiter(settled, envelope)
            self._deadlines.set(ticket, ticket.deadline)
            self.wake()
            try:
                await settled
            finally:
                self._deadlines.pending.pop(ticket, None)
                if self._waiters.pop(ticket, None):
                    self.scheduler.remove(ticket)
        if ticket.refusal:
            raise ticket.refusal

    def wake(self) -> None:
        """To be called when a slot or a gate may have opened."""
        if self._waiters and not self.is_due:
            self.is_due = True
            asyncio.get_running_loop().call_soon(self._advance)

    def parkable(self) -> list[Envelope]:
        return [waiter.envelope for ticket, waiter in self._waiters.items() if ticket.is_parkable]

    def sources(self) -> set[tuple[Flow, str]]:
        """The flows of the waiting messages that were parked, and the queues that they came from."""
        waiters = self._waiters.items()
        return {(ticket.flow, source) for ticket, each in waiters if ticket.flow and (source := each.envelope.source)}

    def park(self, keep: int, *, only_new: bool = False) -> None:
        """Raises `Park` in the waiting messages, but for so many. One that is parked again loses its place."""
        self._start_those_that_can()
        chosen = self.scheduler.choose_to_evict(len(self.parkable()) - keep)
        self._park([ticket for ticket in chosen if not (only_new and ticket.was_parked)])

    def park_surplus(self, keep_of_each: int) -> None:
        """Raises `Park` in the messages that wait at a gate behind so many of their own lane."""
        self._start_those_that_can()
        self._park(self.scheduler.surplus(keep_of_each))

    def park_newcomers(self) -> None:
        """Raises `Park` in the waiting messages that have parked ones ahead of them."""
        self._start_those_that_can()
        self._park([ticket for ticket in self._waiters if self.scheduler.parked_ahead(ticket)])

    def turn_away(self, count: int) -> None:
        """For a worker that cannot park: refuses up to so many messages that wait for a limit."""
        for ticket in self.scheduler.choose_to_evict(count, only_at_gates=True):
            self._refuse(ticket)

    def drop_lost(self, failure: CallFailed) -> None:
        """Ends the wait of the messages that another worker may now have."""
        for ticket, waiter in list(self._waiters.items()):
            if not waiter.envelope.owns_delivery():
                self._interrupt(ticket, failure)

    def drop_unstarted(self, failure: CallFailed) -> None:
        for ticket in [ticket for ticket in self._waiters if ticket.is_parkable]:
            self._interrupt(ticket, failure)

    def _start_those_that_can(self) -> None:
        if self.is_due:
            self._advance()

    def _park(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            self.scheduler.count_parked(ticket, 1)
            self._interrupt(ticket, Park(self._waiters[ticket].envelope, ticket))

    def _advance(self, has_changed: bool = True) -> None:
        self.is_due = False
        if self._timer:
            self._timer.cancel()
        settled, wake_at = self.scheduler.advance(now := time.monotonic(), has_changed=has_changed)
        for ticket in settled:
            self._release(ticket)
        if self.scheduler.unseen_lanes:
            self._timer = asyncio.get_running_loop().call_later(_MIN_TIMER, self._advance, False)
        elif wake_at < math.inf:
            self._timer = asyncio.get_running_loop().call_later(max(wake_at - now, _MIN_TIMER), self.wake)
        self.on_change()

    def _refuse(self, ticket: Ticket) -> None:
        if ticket in self._waiters:
            self.scheduler.refuse(ticket, time.monotonic())
            self._release(ticket)

    def _release(self, ticket: Ticket) -> None:
        if not (settled := self._waiters.pop(ticket).settled).done():
            settled.set_result(None)

    def _interrupt(self, ticket: Ticket, error: Exception) -> None:
        self.scheduler.remove(ticket)
        if not (settled := self._waiters.pop(ticket).settled).done():
            settled.set_exception(error)
