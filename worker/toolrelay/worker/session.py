"""A worker's session with the broker."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from toolrelay.amqp import topology
from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, ConnectionLost
from toolrelay.amqp.consumer import Consumer
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.replies import ReplyPublisher
from toolrelay.amqp.topology import Queues
from toolrelay.core import logs
from toolrelay.execution.executor import Executor
from toolrelay.formats.messages import MAX_MESSAGE_BYTES
from toolrelay.worker.handler import MessageHandler

Spawn = Callable[[Coroutine[Any, Any, None]], object]

_MAX_OVERSIZED_BYTES = 16 * 2**20
# The broker cancels before it has finished deleting a queue. To consume in between closes the connection, and the
# unacked messages, which no queue holds any more, would get no reply.
_RESUBSCRIBE_DELAY = 1


class Session:
    """The work on one pair of connections, from subscribing until the worker stops or either is lost."""

    def __init__(self, executor: Executor, consuming: AmqpConnection, publishing: AmqpConnection, spawn: Spawn) -> None:
        """`spawn` runs calls in the worker's own tasks, so that a request under way outlives its channel."""
        self._settings = executor.settings
        self._queues = Queues(self._settings.queue)
        self._consuming, self._publishing = consuming, publishing
        self._spawn = spawn
        self._consumer = Consumer(consuming, self._queues.calls, self._handle_delivery)
        self._handler = MessageHandler(
            executor, ReplyPublisher(publishing, consuming, self._queues), self._queues, self._owns_delivery
        )
        self._oversized_bytes = 0
        self._changed = asyncio.Event()
        self._is_subscribed = False
        self.was_ready = False
        consuming.on_cancel = self._handle_cancel
        consuming.lost.add_done_callback(lambda _lost: executor.note_lost_messages())
        for connection in (consuming, publishing):
            connection.lost.add_done_callback(lambda lost: self._mark_lost(lost.result()))

    @property
    def is_consuming(self) -> bool:
        return self._is_subscribed and self._owns_delivery()

    async def serve(self, stopping: asyncio.Future[None]) -> None:
        """Returns after a clean stop, with every message answered and acked. Else raises one of `BROKER_ERRORS`."""
        stopping.add_done_callback(self._wake)
        try:
            while not stopping.done():
                await self._subscribe()
                await self._wait_until(lambda: stopping.done() or not self._is_subscribed)
                if not self._is_subscribed:
                    # After its consumer timeout, RabbitMQ 4.3 keeps the consumer, and a late ack would revive it.
                    await self._consumer.cancel()
                await asyncio.wait([stopping], timeout=_RESUBSCRIBE_DELAY)
        finally:
            stopping.remove_done_callback(self._wake)
        if self._is_subscribed:
            self._is_subscribed = False
            await self._consumer.stop()
        await self._consumer.drain()
        self._require_connections()

    async def _subscribe(self) -> None:
        await topology.declare(self._consuming, self._queues)
        self._is_subscribed = True  # The broker may cancel again before `start` has returned.
        await self._consumer.start(prefetch=self._settings.concurrency)
        self.was_ready = True
        logs.logger().info("worker.ready", queue=self._queues.calls, concurrency=self._settings.concurrency)

    def _handle_delivery(self, delivery: Delivery) -> None:
        if len(delivery.body) > MAX_MESSAGE_BYTES:
            self._count_oversized(len(delivery.body))
        self._spawn(self._handle_and_ack(delivery))

    async def _handle_and_ack(self, delivery: Delivery) -> None:
        try:
            await self._handler.handle(delivery)
            self._consumer.ack(delivery)
        except BROKER_ERRORS as error:
            self._mark_lost(str(error))  # Closing hands the message back.
        if len(delivery.body) > MAX_MESSAGE_BYTES:
            self._count_oversized(-len(delivery.body))

    def _count_oversized(self, change: int) -> None:
        """Each stays in memory until the dead queue has its copy, and they arrive faster than that."""
        self._oversized_bytes += change
        self._consuming.set_reading(self._oversized_bytes <= _MAX_OVERSIZED_BYTES)

    def _owns_delivery(self) -> bool:
        for connection in (self._consuming, self._publishing):
            if not connection.is_alive():
                self._mark_lost(connection.lost.result())
                return False
        return True

    def _mark_lost(self, cause: str) -> None:
        """Both connections at once: a turn that another worker takes over must not get a partial reply here."""
        self._consuming.mark_lost(cause)
        self._publishing.mark_lost(cause)
        self._wake()

    def _handle_cancel(self) -> None:
        logs.logger().warning("consumer.cancelled", queue=self._queues.calls, note="Subscribing again.")
        self._is_subscribed = False
        self._wake()

    def _wake(self, _stopping: object = None) -> None:
        self._changed.set()

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        self._require_connections()
        while not condition():
            self._changed.clear()
            await self._changed.wait()
            self._require_connections()

    def _require_connections(self) -> None:
        if not self._owns_delivery():
            raise ConnectionLost(self._consuming.lost.result())
