"""A browser for the dead queue, or a queue of parked messages.

AMQP cannot peek, so each message is consumed, and a copy is queued unless it is removed.
None is handed back: that counts as a delivery, and a policy's delivery limit would drop the message.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from toolrelay.amqp import topology
from toolrelay.amqp.connection import BROKER_ERRORS, REQUEST_TIMEOUT, AmqpConnection, ConnectionLost
from toolrelay.amqp.consumer import Consumer
from toolrelay.amqp.copies import publish_copy
from toolrelay.amqp.envelopes import REASON, REPLAYED
from toolrelay.amqp.errors import connect_for_command
from toolrelay.amqp.message import Delivery, Properties
from toolrelay.amqp.publisher import Publisher
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings

Visitor = Callable[[Delivery], Awaitable[bool]]
"""Returns whether to remove the message."""

DELIVERY_COUNTS = ("x-delivery-count", "x-acquired-count")

_BATCH_SIZE = 32  # Each message may be large.
_MAX_PREFETCH = 2000  # A quorum queue hands one consumer no more.
_DELIVERY_TIMEOUT = 10
_PROBE_TIMEOUT = 0.1


class QueueBrowser:
    """A reader of a queue that visits each message, and keeps it unless told to remove it."""

    def __init__(self, settings: Settings, queue: str, connection: AmqpConnection, publishing: AsyncExitStack) -> None:
        self._settings, self._connection, self._publishing = settings, connection, publishing
        self._queue = queue
        self._received: list[Delivery] = []
        self._consumer = Consumer(connection, self._queue, self._receive)
        self._uncopied: list[Delivery] = []
        self._publisher: Publisher | None = None
        self.removed = 0

    async def count(self) -> int:
        """The broker counts a queue that has no leader as empty, so an empty one has to prove itself by serving."""
        if count := await self._depth():
            return count
        try:
            await self._take(1, _PROBE_TIMEOUT)
        except BROKER_ERRORS as error:
            if "ACCESS_REFUSED" in str(error):
                raise
            raise topology.QueueUnavailable(self._queue) from None
        return await self._depth() + len(self._received)

    async def require_publishing(self) -> None:
        """Finds a missing permission or an alarm before any message is taken. No queue has the empty name."""
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT):
                await (await self.publisher()).publish("", b"", Properties())
        except TimeoutError:
            raise ConnectionLost(
                "it takes no messages, as during an alarm, so none was read. End the alarm first."
            ) from None

    async def visit_all(self, visit: Visitor) -> None:
        """Visits the messages that were in the queue at the start, in order."""
        left = total = await self.count()
        while left > 0:
            visited = await _shielded(self._visit_batch(visit, min(left, _BATCH_SIZE)))
            if not visited:
                raise ToolrelayError(
                    f"'{self._queue}' gave {total - left} of its {total} messages. "
                    "Another reader has the rest, or the broker is slow: try again."
                )
            left -= visited

    async def publisher(self) -> Publisher:
        if not self._publisher:
            connection = await self._publishing.enter_async_context(connect_for_command(self._settings, "dead copies"))
            self._publisher = Publisher(connection)
        return self._publisher

    async def close(self) -> None:
        await self._requeue_received()
        while self._uncopied and self._connection.is_alive():
            # A burst can take a quorum queue past its length limit. It takes them back only so: empty, and all at once.
            await self._take(min(await self._depth() or 1, _MAX_PREFETCH), _PROBE_TIMEOUT)
            await self._requeue_received()
            if self._uncopied:
                note = "Its messages are held until it has room. Raise its length limit."
                logs.logger().error("dead.refused", message_id=None, reason="queue_full", note=note)
                await asyncio.sleep(1)
        await self._connection.close_channel()

    def _receive(self, message: Delivery) -> None:
        """A copy loses the broker's flag, and a worker that held this parked message may have sent its writes."""
        if message.redelivered and topology.Queues(self._settings.queue).holds_calls(self._queue):
            message.properties.headers = (message.properties.headers or {}) | {REASON: REPLAYED}
        self._received.append(message)

    async def _depth(self) -> int:
        try:
            return (await topology.depth(self._connection, self._queue))[0]
        except topology.QueueNotFound:
            raise ToolrelayError(f"There is no queue '{self._queue}'. Check --queue, or start a worker once.") from None

    async def _take(self, count: int, seconds: float) -> None:
        """Nothing is acked meanwhile, so no more than `count` are ever on their way."""
        await self._consumer.start(count)
        seen, deadline = -1, 0.0
        while len(self._received) < count and self._connection.is_alive():
            if seen != len(self._received):
                seen, deadline = len(self._received), time.monotonic() + seconds
            elif time.monotonic() > deadline:
                break
            await asyncio.sleep(0.001)
        if self._connection.lost.done():
            raise ConnectionLost(self._connection.lost.result())
        await self._consumer.cancel()

    async def _visit_batch(self, visit: Visitor, size: int) -> int:
        if not self._received:
            await self._take(size, _DELIVERY_TIMEOUT)
        batch = [*self._received]
        removals = await asyncio.gather(*map(visit, batch), return_exceptions=True)
        self._received.clear()
        for message, should_remove in zip(batch, removals, strict=True):
            if should_remove is True:
                self._consumer.ack(message)
                self.removed += 1
            else:
                self._received.append(message)
        await self._requeue_received()
        for removal in removals:
            if isinstance(removal, BaseException):
                raise removal
        return len(batch)

    async def _requeue_received(self) -> None:
        self._uncopied += self._received
        self._received.clear()
        await self._publish_copies()
        if self._uncopied:
            # A quorum queue that was full refuses that channel until it is a fifth emptier, but takes from a new one.
            await self._publishing.aclose()
            self._publisher = None
            await self._publish_copies()
        self._consumer.flush_acks()

    async def _publish_copies(self) -> None:
        if not (held := self._uncopied):
            return
        publisher, uncounted = await self.publisher(), dict.fromkeys(DELIVERY_COUNTS)
        confirms = [
            publish_copy(publisher.publish, self._queue, each.properties, each.body, uncounted) for each in held
        ]
        self._uncopied = []
        for message, is_copied in zip(held, await asyncio.gather(*confirms), strict=True):
            if is_copied:
                self._consumer.ack(message)
            else:
                self._uncopied.append(message)


@asynccontextmanager
async def browse(settings: Settings, queue: str | None = None) -> AsyncIterator[QueueBrowser]:
    """The dead queue, unless another is named."""
    async with connect_for_command(settings, "dead queue") as connection, AsyncExitStack() as publishing:
        browser = QueueBrowser(settings, queue or topology.Queues(settings.queue).dead, connection, publishing)
        try:
            yield browser
        finally:
            if connection.is_alive():
                await browser.close()


async def _shielded(work: Awaitable[int]) -> int:
    """Ctrl-C waits for the current batch to be safe."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            await task
        raise
