"""Takes messages from a queue, and acks each exactly once."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import aiormq

from toolrelay.amqp import topology
from toolrelay.amqp.connection import Link, answered_in_time
from toolrelay.amqp.protocol import Basic

_QUIET_SECONDS = 0.1
_QUIET_SECONDS_UNDER_LOAD = 1
_MAX_WAIT_FOR_QUIET = 10
_SECONDS_BETWEEN_LAST_ACKS = 0.25


@dataclass(slots=True)
class Delivery:
    tag: int
    redelivered: bool
    properties: Basic.Properties
    body: bytes


class Consumer:
    def __init__(self, link: Link, queue: str, on_delivery: Callable[[Delivery], None]) -> None:
        self._link = link
        self._queue = queue
        self._on_delivery = on_delivery
        self._consumer_tag: str | None = None
        self._unfinished: dict[int, None] = {}  # in the order of delivery
        self._finished: list[int] = []
        self._withholds_acks = False
        self._prefetch = self._last_tag = 0
        link.wire.on_message = self._delivered

    async def start(self, prefetch: int) -> None:
        self._prefetch = prefetch
        async with answered_in_time():
            await self._link.channel.basic_qos(prefetch_count=prefetch)
            self._consumer_tag = (await self._link.channel.basic_consume(self._queue, _unused)).consumer_tag

    async def stop(self) -> None:
        """Ends the intake without handing anything back.

        A message that is on its way during a cancel returns to the queue marked as redelivered, and a write in it
        would be answered `outcome_unknown`. So acks are withheld until the broker has stopped sending.
        """
        self._withholds_acks = True
        await self._until_deliveries_cease()
        await self.cancel()
        self._withholds_acks = False
        self.flush_acks()

    async def cancel(self) -> None:
        """The broker answers only when the queue has taken in every ack before this."""
        async with answered_in_time():
            await self._link.channel.basic_cancel(self._consumer_tag or "")

    async def drain(self) -> None:
        """Returns when all that was delivered is acked, or the link is lost.

        A channel holds back a burst of acks for a quorum queue, and forgets them if it closes. So these go out
        at intervals, and the last is a single frame.
        """
        while self._unfinished and not self._link.lost.done():
            self._withholds_acks = True
            await asyncio.wait([self._link.lost], timeout=_SECONDS_BETWEEN_LAST_ACKS)
            self._withholds_acks = False
            self.flush_acks()

    async def _until_deliveries_cease(self) -> None:
        """Certain once the prefetch is used up. Short of that, the queue has to be empty and quiet."""
        first = latest = self._last_tag
        began = quiet_since = time.monotonic()
        while len(self._unfinished) + len(self._finished) < self._prefetch and not self._link.lost.done():
            await asyncio.sleep(_QUIET_SECONDS / 4)
            now = time.monotonic()
            if latest != self._last_tag:
                latest, quiet_since = self._last_tag, now
            is_quiet = now - quiet_since > (_QUIET_SECONDS if latest == first else _QUIET_SECONDS_UNDER_LOAD)
            if now - began > _MAX_WAIT_FOR_QUIET or (
                is_quiet and not await self._has_backlog() and latest == self._last_tag
            ):
                return

    async def _has_backlog(self) -> bool:
        try:
            return (await topology.depth(self._link, self._queue))[0] > 0
        except topology.QueueUnavailable:
            return True
        except (aiormq.ChannelNotFoundEntity, aiormq.ChannelAccessRefused):
            return False

    def ack(self, delivery: Delivery) -> None:
        del self._unfinished[delivery.tag]
        if not self._finished:
            asyncio.get_running_loop().call_soon(self.flush_acks)
        self._finished.append(delivery.tag)

    def flush_acks(self) -> None:
        """One ack covers all tags below the oldest unfinished one. A slow call holds back no other's ack."""
        if self._withholds_acks or self._link.lost.done():
            return
        finished, self._finished = self._finished, []
        oldest = next(iter(self._unfinished), math.inf)
        acks = [Basic.Ack(tag) for tag in finished if tag > oldest]
        if len(acks) < len(finished):
            acks.append(Basic.Ack(max(tag for tag in finished if tag < oldest), multiple=True))
        wire = self._link.wire
        wire.send(*map(wire.encode, acks))
        wire.flush()

    def _delivered(self, method: Basic.Deliver, properties: Basic.Properties, body: bytes) -> None:
        tag = self._last_tag = method.delivery_tag or 0
        self._unfinished[tag] = None
        self._on_delivery(Delivery(tag, method.redelivered, properties, body))


async def _unused(_message: object) -> None:
    """aiormq asks for a callback, but the wire hands deliveries over before aiormq sees them."""
