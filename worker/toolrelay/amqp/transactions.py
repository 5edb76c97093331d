"""Moves messages between queues. A publish and an ack in one transaction leave no moment with both copies."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, ConnectionLost, broker_request
from toolrelay.amqp.copies import publish_copy
from toolrelay.amqp.message import Delivery, Properties, empty_turn


class _Move(NamedTuple):
    delivery: Delivery
    queue: str
    changes: dict[str, Any]
    moved: asyncio.Future[bool]


class Transactions:
    """A channel's transactions. It cannot leave that mode, so from the first move on, its acks are committed too."""

    def __init__(self, connection: AmqpConnection) -> None:
        self.are_needed = False
        self.uncommitted: list[Delivery] = []
        """Their moves were sent, and the broker has not confirmed them."""
        self._connection = connection
        self._is_selected = False
        self._moves: list[_Move] = []
        self._extras: list[tuple[str, bytes, Properties]] = []
        self._published_to: set[str] = set()
        self._missing: set[str] = set()

    @property
    def has_work(self) -> bool:
        return bool(self._moves or self._extras)

    def add_move(self, delivery: Delivery, queue: str, changes: dict[str, Any]) -> asyncio.Future[bool]:
        if self._connection.lost.done():
            raise ConnectionLost(self._connection.lost.result())
        self.are_needed = True
        self._moves.append(move := _Move(delivery, queue, changes, asyncio.get_running_loop().create_future()))
        return move.moved

    def add_marker(self, queue: str) -> None:
        """Sends an empty message with the next commit. It is not persistent, so a restart of the broker drops it."""
        self._extras.append((queue, b"", Properties(delivery_mode=1)))

    def enrol(self, queue: str) -> None:
        """Makes this channel known to the queue as a publisher.

        If its node dies, RabbitMQ keeps the messages of a cancelled subscription. It gives them back when the node
        returns, but only if the channel has also published to that queue, or still subscribes to it.
        """
        if queue not in self._published_to:
            self._published_to.add(queue)
            self.are_needed = True
            self._extras.append((queue, *empty_turn()))

    def note_missing(self, queue: str) -> None:
        self._missing.add(queue)

    async def commit(self, send_acks: Callable[[list[Delivery]], None]) -> bool:
        """False once the connection is lost."""
        moves: list[_Move] = []
        try:
            if not self._is_selected:
                async with broker_request():
                    await self._connection.channel.tx_select()
                self._is_selected = True
            if not self._connection.is_alive():
                raise ConnectionLost(self._connection.lost.result())
            moves, self._moves = self._moves, []
            self._send(moves)
            send_acks(self.uncommitted)
            async with broker_request(timeout=None):  # An alarm holds a commit up for as long as it lasts.
                await self._connection.channel.tx_commit()
        except BROKER_ERRORS as error:
            self._connection.mark_lost(str(error))
            for move in (*moves, *self._moves):
                move.moved.set_exception(ConnectionLost(str(error)))
            self._moves = []
            return False
        self.uncommitted = []
        for move in moves:
            move.moved.set_result(move.queue not in self._missing)
        return True

    def _send(self, moves: list[_Move]) -> None:
        self._missing.clear()
        while self._extras:
            self._publish(*self._extras.pop())
        for delivery, queue, changes, _ in moves:
            publish_copy(self._publish, queue, delivery.properties, delivery.body, changes)
        self.uncommitted = [move.delivery for move in moves]

    def _publish(self, queue: str, body: bytes, properties: Properties) -> None:
        self._published_to.add(queue)
        protocol = self._connection.protocol
        content = protocol.encode_content(properties, body)
        protocol.send(protocol.encode_publish("", queue), *content)
