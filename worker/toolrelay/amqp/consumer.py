"""The consumer: it receives a queue's messages, and acks each exactly once."""

import asyncio
import math
import time
from collections.abc import Callable

import aiormq

from toolrelay.amqp import topology
from toolrelay.amqp.connection import AmqpConnection, broker_request
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.protocol import Basic

_IDLE_PERIOD = 0.1
_IDLE_PERIOD_UNDER_LOAD = 1
_IDLE_TIMEOUT = 10
_DRAIN_ACK_INTERVAL = 0.25


class Consumer:
    """A subscription to one queue, which sends its acks in batches. A connection has at most one."""

    def __init__(self, connection: AmqpConnection, queue: str, on_delivery: Callable[[Delivery], None]) -> None:
        self._connection = connection
        self._queue = queue
        self._on_delivery = on_delivery
        self._consumer_tag: str | None = None
        self._unfinished: dict[int, None] = {}  # in the order of delivery
        self._finished: list[int] = []
        self._withholds_acks = False
        self._prefetch = self._last_tag = 0
        connection.protocol.on_message = self._handle_delivery

    async def start(self, prefetch: int) -> None:
        self._prefetch = prefetch
        async with broker_request():
            await self._connection.channel.basic_qos(prefetch_count=prefetch)
            self._consumer_tag = (await self._connection.channel.basic_consume(self._queue, _unused)).consumer_tag

    async def stop(self) -> None:
        """Ends the intake without handing anything back.

        A message that is on its way during a cancel returns to the queue marked as redelivered, and a write in it
        would be answered `outcome_unknown`. So acks are withheld until the broker has stopped sending.
        """
        self._withholds_acks = True
        await self._wait_until_idle()
        await self.cancel()
        self._withholds_acks = False
        self.flush_acks()

    async def cancel(self) -> None:
        """The broker answers only when the queue has taken in every ack before this."""
        async with broker_request():
            await self._connection.channel.basic_cancel(self._consumer_tag or "")

    async def drain(self) -> None:
        """Returns when all that was delivered is acked, or the connection is lost.

        A channel holds back a burst of acks for a quorum queue, and forgets them if it closes. So these go out
        at intervals, and the last is a single frame.
        """
        while self._unfinished and not self._connection.lost.done():
            self._withholds_acks = True
            await asyncio.wait([self._connection.lost], timeout=_DRAIN_ACK_INTERVAL)
            self._withholds_acks = False
            self.flush_acks()

    async def _wait_until_idle(self) -> None:
        """Certain once the prefetch is used up. Short of that, the queue has to be empty and quiet."""
        first = latest = self._last_tag
        started = idle_since = time.monotonic()
        while len(self._unfinished) + len(self._finished) < self._prefetch and not self._connection.lost.done():
            await asyncio.sleep(_IDLE_PERIOD / 4)
            now = time.monotonic()
            if latest != self._last_tag:
                latest, idle_since = self._last_tag, now
            is_idle = now - idle_since > (_IDLE_PERIOD if latest == first else _IDLE_PERIOD_UNDER_LOAD)
            if now - started > _IDLE_TIMEOUT or (
                is_idle and not await self._has_backlog() and latest == self._last_tag
            ):
                return

    async def _has_backlog(self) -> bool:
        try:
            return (await topology.depth(self._connection, self._queue))[0] > 0
        except topology.QueueUnavailable:
            return True
        except (topology.QueueNotFound, aiormq.ChannelAccessRefused):
            return False

    def ack(self, delivery: Delivery) -> None:
        del self._unfinished[delivery.tag]
        if not self._finished:
            asyncio.get_running_loop().call_soon(self.flush_acks)
        self._finished.append(delivery.tag)

    def flush_acks(self) -> None:
        """One ack covers all tags below the oldest unfinished one. A slow call holds back no other's ack."""
        if self._withholds_acks or self._connection.lost.done():
            return
        finished, self._finished = self._finished, []
        oldest = next(iter(self._unfinished), math.inf)
        acks = [Basic.Ack(tag) for tag in finished if tag > oldest]
        if len(acks) < len(finished):
            acks.append(Basic.Ack(max(tag for tag in finished if tag < oldest), multiple=True))
        protocol = self._connection.protocol
        protocol.send(*map(protocol.encode, acks))
        protocol.flush()

    def _handle_delivery(self, method: Basic.Deliver, properties: Basic.Properties, body: bytes) -> None:
        tag = self._last_tag = method.delivery_tag or 0
        self._unfinished[tag] = None
        self._on_delivery(Delivery(tag, method.redelivered, properties, body))


async def _unused(_message: object) -> None:
    """aiormq asks for a callback, but the protocol hands deliveries over before aiormq sees them."""
