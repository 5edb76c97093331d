"""The queues: their names, declarations and depths."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import aiormq

from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, broker_request
from toolrelay.core import logs
from toolrelay.core.calls import MAX_TURN_SECONDS

DELIVERY_LIMIT = 20
WAITING_QUEUE_COUNT = 8

# RabbitMQ 4 drops a message after 20 reads unless told otherwise, and on 3.x a limit of -1 drops it at once.
_NO_DELIVERY_LIMIT = {"x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1}
# Durable and not exclusive, so that replies wait out a reconnect. A classic queue hands them over before it syncs.
_REPLY_QUEUE: dict[str, Any] = {"x-queue-type": "classic", "x-expires": MAX_TURN_SECONDS * 1000}

# RabbitMQ waits 250 ms for a quorum queue's counts, and then says 0 messages and 0 consumers.
_SLOW_COUNT_THRESHOLD = 0.2
_COUNT_ATTEMPTS = 8
_MARKER_TIMEOUT = 3
_MAX_CONSOLE_BYTES = 64 * 2**20


AccessRefused = aiormq.ChannelAccessRefused


class QueueNotFound(OSError):
    """A queue does not exist, or the node that holds it is down."""


class QueueUnavailable(TimeoutError):
    """A queue exists and does not answer."""

    def __init__(self, queue: str) -> None:
        super().__init__(f"The queue '{queue}' is slow or has no leader. Check the broker's nodes, and try again.")


@dataclass(frozen=True)
class Queues:
    """The names of the queues and the control exchange, which all derive from the call queue's."""

    calls: str

    @property
    def results(self) -> str:
        return f"{self.calls}.results"

    @property
    def dead(self) -> str:
        return f"{self.calls}.dead"

    @cached_property
    def waiting(self) -> list[str]:
        """The queues of parked messages. They are declared when first needed, with the call queue's arguments."""
        return [f"{self.calls}.waiting.{number}" for number in range(WAITING_QUEUE_COUNT)]

    @cached_property
    def _of_calls(self) -> frozenset[str]:
        return frozenset((self.calls, *self.waiting))

    def holds_calls(self, queue: object) -> bool:
        return isinstance(queue, str) and queue in self._of_calls

    @cached_property
    def not_for_replies(self) -> frozenset[str]:
        return self._of_calls | {self.dead}

    @property
    def control(self) -> str:
        """The fanout exchange that reaches every worker."""
        return f"{self.calls}.control"

    @property
    def connections(self) -> str:
        """The queue of requests that make and remove connections. Workers declare it when an API needs it."""
        return f"{self.calls}.connections"

    def arguments(self) -> dict[str, dict[str, Any]]:
        # After a crash, a classic queue marks its whole backlog as redelivered. A quorum queue marks what was held.
        calls = {
            "x-queue-type": "quorum",
            "x-delivery-limit": DELIVERY_LIMIT,
            "x-dead-letter-exchange": "",
            "x-dead-letter-routing-key": self.dead,
            "x-dead-letter-strategy": "at-least-once",
            "x-overflow": "reject-publish",
        }
        return {self.dead: _NO_DELIVERY_LIMIT, self.results: _NO_DELIVERY_LIMIT, self.calls: calls}


async def declare(connection: AmqpConnection, queues: Queues) -> None:
    """A queue that an operator declared otherwise, or that this user may not configure, is used as it is."""
    product = str(connection.channel.connection.server_properties.get("product", "unnamed"))
    if "RabbitMQ" not in product:  # Others accept a quorum queue's arguments, and make an ordinary queue.
        cause = f"The broker is {product}, not RabbitMQ. If it forgets what it has delivered, a write is sent twice."
        logs.logger().warning("topology.degraded", queue=queues.calls, cause=cause)
    for name, arguments in queues.arguments().items():
        try:
            await _declare(connection, name, durable=True, arguments=arguments)
        except (aiormq.ChannelPreconditionFailed, aiormq.ChannelAccessRefused) as refusal:
            logs.logger().warning("topology.degraded", queue=name, cause=str(refusal))


async def declare_waiting_queue(connection: AmqpConnection, queues: Queues, queue: str) -> None:
    """Raises `AccessRefused`. One that exists with other arguments is used as it is."""
    try:
        await _declare(connection, queue, durable=True, arguments=queues.arguments()[queues.calls])
    except aiormq.ChannelPreconditionFailed as refusal:
        logs.logger().warning("topology.degraded", queue=queue, cause=str(refusal))


async def declare_connections_queue(connection: AmqpConnection, queues: Queues) -> None:
    """Its messages hold tokens. A quorum queue would write each to disk, and a policy could dead-letter them.

    Arguments win over a policy, so these send what expires to a queue that does not exist.
    """
    nowhere = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": f"{queues.connections}.nowhere"}
    with suppress(aiormq.ChannelPreconditionFailed, aiormq.ChannelAccessRefused):
        await _declare(connection, queues.connections, durable=True, arguments={"x-queue-type": "classic"} | nowhere)


async def declare_marker_queue(connection: AmqpConnection, queue: str) -> None:
    """A queue on the connection's own node, which outlives the connection. Raises `AccessRefused`."""
    await _declare(connection, queue, durable=True, arguments=_REPLY_QUEUE | {"x-max-length": 1})


async def take_marker(connection: AmqpConnection, queue: str) -> bool:
    """Deletes the queue. False if it was empty, or cannot be reached."""
    with suppress(*BROKER_ERRORS):
        async with broker_request(_MARKER_TIMEOUT):
            channel = await connection.open_side_channel()
            deleted = await channel.queue_delete(queue)
            await channel.close()
            return bool(deleted.message_count)
    return False


async def declare_reply_queue(connection: AmqpConnection, queue: str) -> None:
    """Declares a client's own queue. Raises `QueueNotFound` if it exists on a node that is down."""
    try:
        async with broker_request():
            await connection.channel.queue_declare(queue, durable=True, arguments=_REPLY_QUEUE)
    except aiormq.ChannelNotFoundEntity as error:
        raise QueueNotFound(str(error)) from None


async def declare_listener_queue(connection: AmqpConnection, exchange: str, queue: str) -> None:
    """Binds a queue that ends with its connection. Raises `AccessRefused`. An existing exchange is used as it is."""
    async with broker_request():
        with suppress(aiormq.ChannelPreconditionFailed, aiormq.ChannelAccessRefused):
            channel = await connection.pika.channel(publisher_confirms=False)
            await channel.declare_exchange(exchange, "fanout", durable=True)
            await channel.close()
        await connection.channel.queue_declare(queue, exclusive=True, arguments={"x-queue-type": "classic"})
        try:
            await connection.channel.queue_bind(queue, exchange)
        except aiormq.ChannelNotFoundEntity:
            raise AccessRefused(f"This user may not declare the exchange '{exchange}'.") from None


async def declare_console_queue(connection: AmqpConnection, queue: str) -> None:
    """It ends with its connection. If its console hangs, the oldest reports go, and the broker does not fill up."""
    arguments: dict[str, Any] = {"x-queue-type": "classic", "x-max-length-bytes": _MAX_CONSOLE_BYTES}
    async with broker_request():
        await connection.channel.queue_declare(queue, exclusive=True, arguments=arguments)


async def delete(connection: AmqpConnection, queue: str) -> None:
    async with broker_request():
        await connection.channel.queue_delete(queue)


async def depth(connection: AmqpConnection, queue: str) -> tuple[int, int]:
    """The messages that wait, and the consumers. Raises `QueueNotFound` or `QueueUnavailable`."""
    for _ in range(_COUNT_ATTEMPTS):
        try:
            declared, seconds = await _declare(connection, queue, passive=True)
        except aiormq.ChannelNotFoundEntity as error:
            raise QueueNotFound(str(error)) from None
        counts = declared.message_count or 0, declared.consumer_count or 0
        if any(counts) or seconds < _SLOW_COUNT_THRESHOLD:
            return counts
    raise QueueUnavailable(queue)


async def _declare(connection: AmqpConnection, name: str, **options: Any) -> tuple[aiormq.spec.Queue.DeclareOk, float]:
    """The answer, and its seconds beyond a round trip. A refusal closes its channel, so each has its own."""
    async with broker_request():
        started = time.monotonic()
        channel = await connection.pika.channel(publisher_confirms=False)
        opened = time.monotonic()
        queue = await channel.declare_queue(name, **options)
        declared = time.monotonic()
        await channel.close()
        round_trip = min(opened - started, time.monotonic() - declared)
        return queue.declaration_result, declared - opened - round_trip
