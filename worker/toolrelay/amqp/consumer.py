"""The plain consumer: it receives a queue's messages, and acks each exactly once."""

import asyncio
from collections.abc import Callable

from toolrelay.amqp.acks import Acks
from toolrelay.amqp.connection import AmqpConnection, broker_request
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.protocol import Basic


class Consumer:
    """A subscription to one queue, which sends its acks in batches. A connection has at most one."""

    def __init__(self, connection: AmqpConnection, queue: str, on_delivery: Callable[[Delivery], None]) -> None:
        self._connection = connection
        self._queue = queue
        self._on_delivery = on_delivery
        self._consumer_tag = ""
        self._acks = Acks(connection)
        connection.protocol.on_message = self._handle_delivery

    async def start(self, prefetch: int) -> None:
        async with broker_request():
            self._consumer_tag = await self._connection.consume(self._queue, prefetch)

    async def cancel(self) -> None:
        """The broker answers only when the queue has taken in every ack before this."""
        async with broker_request():
            await self._connection.channel.basic_cancel(self._consumer_tag)

    def ack(self, delivery: Delivery) -> None:
        if self._acks.finish(delivery.tag):
            asyncio.get_running_loop().call_soon(self.flush_acks)

    def flush_acks(self) -> None:
        self._acks.send()

    def _handle_delivery(self, method: Basic.Deliver, properties: Basic.Properties, body: bytes) -> None:
        tag = method.delivery_tag or 0
        self._acks.unfinished[tag] = None
        self._on_delivery(Delivery(tag, method.redelivered, properties, body, self._queue))
