"""What a worker remembers of parking from one connection to the next.

A transaction is atomic only while the broker lives: a crash can keep the ack and lose the copy. So if a commit is not
confirmed, the worker keeps its messages, and puts them into the dead queue unless the broker proves to have lived.
"""

import asyncio
import math
import secrets
import time
from contextlib import suppress

from toolrelay.amqp import topology
from toolrelay.amqp.connection import AmqpConnection
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.replies import ReplyPublisher
from toolrelay.amqp.topology import Queues
from toolrelay.amqp.transactions import Transactions
from toolrelay.core import logs

_MARKER_INTERVAL = 300
_REFUSAL_RETRY_INTERVAL = 300
_RESCUE_BATCH = 64
_UNCONFIRMED = "The broker may have dropped this message as it was parked. It may have been answered all the same."


class ParkingRecord:
    """The moves that were never confirmed, and whether the broker lets this worker park."""

    def __init__(self, queues: Queues) -> None:
        self.parked = 0
        self.may_take = True
        self._queues = queues
        self._refused_until = 0.0
        self._has_warned = False
        self._unconfirmed: list[Delivery] = []
        self._marker_queue: str | None = None
        """Holds a message that only a restart of this session's node removes."""
        self._marked_at = -math.inf
        self._marking = asyncio.Lock()

    @property
    def may_park(self) -> bool:
        return self.may_take and time.monotonic() >= self._refused_until

    def forbid(self, cause: str) -> None:
        self._refused_until = time.monotonic() + _REFUSAL_RETRY_INTERVAL
        if not self._has_warned:
            self._has_warned = True
            note = "Calls wait in memory, and past a bound they are rate_limited. See docs/deploying.md."
            logs.logger().warning("topology.degraded", queue=self._queues.waiting[0], cause=cause, note=note)

    async def before_moving(self, connection: AmqpConnection, transactions: Transactions) -> None:
        if time.monotonic() - self._marked_at < _MARKER_INTERVAL:
            return
        async with self._marking:
            if time.monotonic() - self._marked_at >= _MARKER_INTERVAL:
                queue = self._marker_queue or f"{self._queues.control}.marker.{secrets.token_hex(12)}"
                with suppress(topology.AccessRefused):
                    await topology.declare_marker_queue(connection, queue)
                    self._marker_queue = queue
                    transactions.add_marker(queue)
                self._marked_at = time.monotonic()

    def session_lost(self, transactions: Transactions, cause: str) -> None:
        self._unconfirmed += transactions.uncommitted
        self._marked_at = -math.inf
        if "partial tx" in cause:  # A waiting queue refused copies, and the acks stand.
            self._marker_queue = None
            self.forbid(cause)
        elif "ACCESS_REFUSED" in cause and any(queue in cause for queue in self._queues.waiting):
            self.may_take = False
            self.forbid(cause)

    async def settle(self, connection: AmqpConnection, replies: ReplyPublisher) -> None:
        """For the start and the clean end of a session."""
        if self._marker_queue and await topology.take_marker(connection, self._marker_queue):
            self._unconfirmed.clear()
        self._marker_queue, self._marked_at = None, -math.inf
        await self.rescue(self._unconfirmed, replies)

    async def rescue(self, deliveries: list[Delivery], replies: ReplyPublisher) -> None:
        """Moves them from the list to the dead queue."""
        while batch := deliveries[:_RESCUE_BATCH]:
            await asyncio.gather(
                *(
                    replies.dead_letter(each.properties, each.body, "parking_unconfirmed", _UNCONFIRMED)
                    for each in batch
                )
            )
            del deliveries[:_RESCUE_BATCH]
