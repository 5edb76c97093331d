"""Bounds the memory that large messages take. A subscription counts messages, so their bytes arrive regardless."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress

from toolrelay.amqp.message import Delivery
from toolrelay.core.calls import MAX_TURN_SECONDS, Envelope
from toolrelay.core.outcomes import CallFailed
from toolrelay.execution.scheduling.gates import Gate
from toolrelay.execution.scheduling.scheduler import Flow, Ticket
from toolrelay.execution.scheduling.waiting_room import Park, WaitingRoom

LARGE_MESSAGE = 64 * 2**10

# Its body, its parsed arguments, its rendered request and the socket's buffer.
_COPIES = 4
_MEMORY = "memory"
_MAX_WAIT = MAX_TURN_SECONDS
_MAX_MOVING = 2

Handle = Callable[[Delivery], Awaitable[None]]
ParkMessage = Callable[[Delivery, Park], Awaitable[None]]


class _RoomFor(Gate):
    def __init__(self, budget: "MessageBudget", size: int) -> None:
        self._budget, self.size = budget, size

    def opens_at(self, now: float) -> float:
        return now if self._budget.has_room(self.size) else float("inf")

    def enter(self, now: float) -> None:
        self._budget.used += self.size


class MessageBudget:
    """Past its limit, a large message waits in a temporary file, or is parked. One may always run."""

    def __init__(self, limit: int, room: WaitingRoom) -> None:
        self.used = 0
        self._limit = limit
        self._room = room
        self._moving = asyncio.Semaphore(_MAX_MOVING)

    def has_room(self, size: int) -> bool:
        return not self.used or self.used + size <= self._limit

    async def run(self, delivery: Delivery, envelope: Envelope, handle: Handle, park: ParkMessage) -> None:
        """Calls `handle` once there is room, or else `park`. Calls neither if the delivery is lost meanwhile."""
        gates = [_RoomFor(self, len(delivery.body) * _COPIES)]
        keys = (envelope.actor.tenant or envelope.actor.user, _MEMORY), (_MEMORY,) * 3, (_MEMORY,) * 4
        deadline = time.monotonic() + _MAX_WAIT
        ticket = Ticket(keys, keys, lambda: gates, None, envelope.received_at, deadline, Flow(_MEMORY, keys[0]))
        try:
            if not self._room.try_start(ticket, gates, time.monotonic()):
                with _Spool(delivery) as spool:
                    try:
                        await self._wait(ticket, envelope)
                    except Park as parked:
                        async with self._moving:
                            spool.restore()
                            await park(delivery, parked)
                    if ticket.entered:
                        spool.restore()
            if ticket.entered:
                await handle(delivery)
        finally:
            if ticket.entered:
                self.used -= gates[0].size
                self._room.wake()

    async def _wait(self, ticket: Ticket, envelope: Envelope) -> None:
        """A message cannot be turned away unread, since its reply has to name its calls."""
        while envelope.owns_delivery() and not ticket.entered:
            with suppress(CallFailed):
                await self._room.wait(ticket, envelope)
            ticket.flow, ticket.refusal, ticket.deadline = None, None, time.monotonic() + _MAX_WAIT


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
