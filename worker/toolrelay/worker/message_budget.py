"""Bounds the memory that large messages take. A subscription counts messages, so their bytes arrive regardless."""

import asyncio
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress

from toolrelay.amqp.message import Delivery
from toolrelay.core.calls import Envelope
from toolrelay.core.outcomes import CallFailed
from toolrelay.execution.scheduling.gates import Gate
from toolrelay.execution.scheduling.scheduler import Flow, Ticket
from toolrelay.execution.scheduling.waiting_room import Park, WaitingRoom

LARGE_MESSAGE = 64 * 2**10

# Its body, its parsed arguments, its rendered request and the socket's buffer.
_COPIES = 4
_MEMORY = "memory"
_MAX_MOVING = 2
# The rest is for the first message of those who hold none, since a message may wait or run for minutes.
_OPEN_SHARE = 0.75

Handle = Callable[[Delivery, Envelope], Awaitable[None]]
ParkMessage = Callable[[Delivery, Park], Awaitable[None]]


class _RoomFor(Gate):
    reason = "the worker is at its limit of memory for messages"

    def __init__(self, budget: "MessageBudget", owner: str | None, size: int) -> None:
        self._budget, self._owner, self._size = budget, owner, size

    def opens_at(self, now: float) -> float:
        return now if self._budget.has_room(self._owner, self._size) else float("inf")

    def enter(self, now: float) -> None:
        self._budget.used += Counter({self._owner: self._size})

    def leave(self) -> None:
        self._budget.used -= Counter({self._owner: self._size})


class MessageBudget:
    """Past its limit, a large message waits in a temporary file, or is parked. One may always run."""

    def __init__(self, limit: int, room: WaitingRoom) -> None:
        self.used: Counter[str | None] = Counter()
        """By tenant, else user."""
        self._limit = limit
        self._room = room
        self._moving = asyncio.Semaphore(_MAX_MOVING)

    def has_room(self, owner: str | None, size: int) -> bool:
        limit = self._limit * _OPEN_SHARE if owner in self.used else self._limit
        return not self.used or self.used.total() + size <= limit

    async def run(self, delivery: Delivery, envelope: Envelope, handle: Handle, park: ParkMessage) -> None:
        """Calls `handle` once there is room or its deadline has passed, or else `park`.

        Calls neither if the delivery is lost meanwhile.
        """
        owner = envelope.actor.tenant or envelope.actor.user
        gates = [_RoomFor(self, owner, len(delivery.body) * _COPIES)]
        keys = (owner, _MEMORY), (_MEMORY,) * 3, (_MEMORY,) * 4
        ticket = Ticket(keys, keys, lambda: gates, None, envelope.received_at, envelope.deadline, Flow(_MEMORY, owner))
        if envelope.was_parked:
            ticket.was_parked = True
            self._room.scheduler.count_parked(ticket, -1)
        try:
            if not self._room.try_start(ticket, gates, time.monotonic()):
                with _Spool(delivery) as spool:
                    try:
                        await self._wait(ticket, envelope)
                    except Park as parked:
                        async with self._moving:
                            spool.restore()
                            await park(delivery, parked)
                        return
                    if ticket.entered:
                        spool.restore()
                    elif envelope.owns_delivery():
                        async with self._moving:  # Its calls have expired, so it is soon answered.
                            spool.restore()
                            await handle(delivery, envelope)
            if ticket.entered:
                await handle(delivery, envelope)
        finally:
            if ticket.entered:
                gates[0].leave()
                self._room.wake()

    async def _wait(self, ticket: Ticket, envelope: Envelope) -> None:
        """A message cannot be turned away unread, since its reply has to name its calls."""
        while envelope.owns_delivery() and not ticket.entered and time.monotonic() < envelope.deadline:
            with suppress(CallFailed):
                await self._room.wait(ticket, envelope)
            ticket.flow = ticket.refusal = None


class _Spool(ExitStack):
    """Takes a delivery's body out of memory. Where no file can be written, it stays."""

    def __init__(self, delivery: Delivery) -> None:
        super().__init__()
        self._delivery = delivery
        with suppress(OSError):
            self._file = self.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            if self._file.write(delivery.body) == len(delivery.body):
                delivery.body = b""

    def restore(self) -> None:
        if not self._delivery.body:
            self._file.seek(0)
            self._delivery.body = self._file.read()
