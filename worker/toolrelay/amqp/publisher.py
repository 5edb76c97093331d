"""The publisher of messages, with publisher confirms."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

from toolrelay.amqp.connection import AmqpConnection, ConnectionLost
from toolrelay.amqp.protocol import Basic

TRANSIENT, PERSISTENT = 1, 2

Confirm = bool | Exception
"""True if the queue has the message, False if there is no such queue or it refused, or why nobody can tell."""


class NeverWritten(ConnectionLost):
    """The connection was lost before a byte of the message had left."""


class Publisher:
    """A publisher that reports whether each message reached its queue.

    It needs its own connection: an alarm blocks a connection that publishes, and would block acks with it.
    """

    def __init__(self, connection: AmqpConnection, exchange: str = "") -> None:
        self._connection = connection
        self._exchange = exchange
        self._loop = asyncio.get_running_loop()
        self._count = 0
        self._unconfirmed: dict[int, tuple[Callable[[Confirm], None], str, str | None, int]] = {}
        self._returned: set[int] = set()
        connection.protocol.on_confirm = self._handle_confirm
        connection.protocol.on_message = self._handle_return
        connection.lost.add_done_callback(self._fail_all)

    def publish(
        self, queue: str, body: bytes, properties: Basic.Properties, delivery_mode: int = PERSISTENT
    ) -> asyncio.Future[bool]:
        """Gives its `Confirm`. Raises `ConnectionLost`, at once or in place of that."""
        properties.delivery_mode, confirmed = delivery_mode, self._loop.create_future()
        self.send(queue, body, properties, partial(_resolve, confirmed))
        return confirmed

    def send(
        self, queue: str, body: bytes, properties: Basic.Properties, on_confirm: Callable[[Confirm], None]
    ) -> None:
        """Calls `on_confirm` once, unless it raises `ConnectionLost` itself."""
        if self._connection.lost.done():
            raise ConnectionLost(self._connection.lost.result())
        protocol = self._connection.protocol
        protocol.send(protocol.encode_publish(self._exchange, queue), *protocol.encode_content(properties, body))
        self._count += 1
        self._unconfirmed[self._count] = on_confirm, queue, properties.message_id, protocol.writes

    def _handle_return(self, method: Any, properties: Basic.Properties, _body: bytes) -> None:
        """A return comes before its confirm, and does not say which publish it is."""
        self._returned.update(
            number
            for number, (_, queue, message_id, _) in self._unconfirmed.items()
            if queue == method.routing_key and (message_id or None) == (properties.message_id or None)
        )

    def _handle_confirm(self, confirm: Basic.Ack | Basic.Nack) -> None:
        last = confirm.delivery_tag
        numbers = list(takewhile(last.__ge__, self._unconfirmed)) if confirm.multiple else [last]
        is_ack = isinstance(confirm, Basic.Ack)
        for number in numbers:
            if publish := self._unconfirmed.pop(number, None):
                publish[0](is_ack and number not in self._returned)
        self._returned.difference_update(numbers)

    def _fail_all(self, lost: asyncio.Future[str]) -> None:
        """Runs after the flush of the last message, which was scheduled before the loss."""
        for on_confirm, _, _, writes_before in self._unconfirmed.values():
            error = NeverWritten if writes_before == self._connection.protocol.writes else ConnectionLost
            on_confirm(error(lost.result()))
        self._unconfirmed.clear()


def _resolve(confirmed: asyncio.Future[bool], confirm: Confirm) -> None:
    if confirmed.done():
        return
    if isinstance(confirm, Exception):
        confirmed.set_exception(confirm)
    else:
        confirmed.set_result(confirm)
