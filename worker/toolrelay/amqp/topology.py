"""The three queues."""

import time
from dataclasses import dataclass
from typing import Any

import aiormq

from toolrelay.amqp.connection import Link, answered_in_time
from toolrelay.core import logs

DELIVERY_LIMIT = 20

# RabbitMQ 4 drops a message after 20 reads unless told otherwise, and on 3.x a limit of -1 drops it at once.
_NEVER_DROPS = {"x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1}


# RabbitMQ waits 250 ms for a quorum queue's counts, and then says 0 messages and 0 consumers.
_MAX_SECONDS_TO_COUNT = 0.2
_COUNT_ATTEMPTS = 8


class QueueUnavailable(TimeoutError):
    """A queue exists and does not answer."""

    def __init__(self, queue: str) -> None:
        super().__init__(f"The queue '{queue}' is slow or has no leader. Check the broker's nodes, and try again.")


@dataclass(frozen=True)
class Queues:
    calls: str

    @property
    def results(self) -> str:
        return f"{self.calls}.results"

    @property
    def dead(self) -> str:
        return f"{self.calls}.dead"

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
        return {self.dead: _NEVER_DROPS, self.results: _NEVER_DROPS, self.calls: calls}


async def declare(link: Link, queues: Queues) -> None:
    """A queue that an operator declared otherwise, or that this user may not configure, is used as it is."""
    product = str(link.channel.connection.server_properties.get("product", "unnamed"))
    if "RabbitMQ" not in product:  # Others accept a quorum queue's arguments, and make an ordinary queue.
        cause = f"The broker is {product}, not RabbitMQ. If it forgets what it has delivered, a write is sent twice."
        logs.logger().warning("topology.degraded", queue=queues.calls, cause=cause)
    for name, arguments in queues.arguments().items():
        try:
            await _declare(link, name, durable=True, arguments=arguments)
        except (aiormq.ChannelPreconditionFailed, aiormq.ChannelAccessRefused) as refusal:
            logs.logger().warning("topology.degraded", queue=name, cause=str(refusal))


async def depth(link: Link, queue: str) -> tuple[int, int]:
    """The messages that wait, and the consumers. Raises `aiormq.ChannelNotFoundEntity` or `QueueUnavailable`."""
    for _ in range(_COUNT_ATTEMPTS):
        declared, seconds = await _declare(link, queue, passive=True)
        counts = declared.message_count or 0, declared.consumer_count or 0
        if any(counts) or seconds < _MAX_SECONDS_TO_COUNT:
            return counts
    raise QueueUnavailable(queue)


async def _declare(link: Link, name: str, **options: Any) -> tuple[aiormq.spec.Queue.DeclareOk, float]:
    """The answer, and its seconds beyond a round trip. A refusal closes its channel, so each has its own."""
    async with answered_in_time():
        began = time.monotonic()
        channel = await link.connection.channel(publisher_confirms=False)
        opened = time.monotonic()
        queue = await channel.declare_queue(name, **options)
        declared = time.monotonic()
        await channel.close()
        round_trip = min(opened - began, time.monotonic() - declared)
        return queue.declaration_result, declared - opened - round_trip
