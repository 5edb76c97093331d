"""Publishing of replies and dead messages."""

import asyncio
import itertools
import secrets
import struct
from typing import Any

from toolrelay.amqp import topology
from toolrelay.amqp.connection import AmqpConnection
from toolrelay.amqp.envelopes import HEADERS_LOST, REASON, printable
from toolrelay.amqp.protocol import Basic, LenientProperties, ReplyProperties
from toolrelay.amqp.publisher import Publisher
from toolrelay.amqp.topology import Queues
from toolrelay.core import logs

DETAIL = "x-toolrelay-detail"
DESTINATION = "x-toolrelay-destination"
"""Only a dead reply has one."""
REPLY_UNDELIVERABLE = "reply_undeliverable"

# These would make the broker send a copy elsewhere.
_ROUTING_HEADERS = ("CC", "BCC")


class ReplyPublisher:
    """A worker's publisher. A reply that its queue does not take goes to the dead queue."""

    def __init__(self, publishing: AmqpConnection, declaring: AmqpConnection, queues: Queues) -> None:
        self._publisher = Publisher(publishing)
        self._declaring = declaring
        self._queues = queues
        self._message_ids = map(f"{secrets.token_hex(8)}-{{}}".format, itertools.count(1))
        self._redeclaring: asyncio.Task[None] | None = None

    async def reply(self, queue: str, correlation_id: str | None, outcomes: str, body: bytes, **headers: str) -> None:
        properties = ReplyProperties({"outcome": outcomes, **headers}, correlation_id, next(self._message_ids))
        if await self._publisher.publish(queue, body, properties):
            return
        if queue == self._queues.results:
            await self._redeclare()
            if await self._publisher.publish(queue, body, properties):
                return
        detail = f"The queue '{queue}' does not exist, or refused the reply."
        await self.dead_letter(properties, body, REPLY_UNDELIVERABLE, detail, destination=queue)

    async def dead_letter(
        self, properties: Basic.Properties, body: bytes, reason: str, detail: str, destination: str | None = None
    ) -> None:
        """Keeps a copy in the dead queue. A reject would not say why, and an operator's queue might drop it."""
        headers = {REASON: reason, DETAIL: detail, DESTINATION: destination}
        log = logs.logger().bind(message_id=printable(properties.message_id), reason=reason)
        while not await publish_copy(self._publisher, self._queues.dead, properties, body, headers):
            log.error("dead.refused", note="The message is held until the dead queue takes it.")
            await self._redeclare()
            await asyncio.sleep(1)
        log.warning("message.dead", cause=detail)

    def _redeclare(self) -> asyncio.Future[None]:
        """Once for all who miss a queue together: a channel for each would pass the broker's limit."""
        if self._redeclaring is None or self._redeclaring.done():
            self._redeclaring = asyncio.create_task(topology.declare(self._declaring, self._queues), name="declare")
        return asyncio.shield(self._redeclaring)


def publish_copy(
    publisher: Publisher, queue: str, properties: Basic.Properties, body: bytes, changes: dict[str, Any]
) -> asyncio.Future[bool]:
    """Publishes a message again with some headers changed, where None removes one.

    It leaves out `expiration`, which would drop the copy, and `user_id`, which the broker checks against ours.
    """
    kept = ("content_type", "content_encoding", "correlation_id", "reply_to", "message_id", "message_type", "app_id")
    copy = LenientProperties(**{name: getattr(properties, name) for name in kept if name in properties})
    added = {name: value for name, value in changes.items() if value is not None}
    if not getattr(properties, "headers_are_lost", False):
        own = {
            name: value
            for name, value in (properties.headers or {}).items()
            if name not in (*changes, *_ROUTING_HEADERS)
        }
        try:
            copy.headers = _writable(own) | added
            return publisher.publish(queue, body, copy)
        except (ValueError, TypeError, OverflowError, RecursionError, struct.error):
            pass
    copy.headers = added | {HEADERS_LOST: True}
    return publisher.publish(queue, body, copy)


def _writable(value: Any) -> Any:
    """pamqp reads two kinds of value that it cannot write back: bytes, and doubles, which it would round."""
    if isinstance(value, dict):
        return {name: _writable(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_writable(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**63 else repr(value)
    return bytearray(value) if isinstance(value, bytes) else value
