"""What a worker knows of the waiting queues: which exist, and how much each holds."""

from collections.abc import Container

import aiormq
from aiormq.abc import AbstractChannel

from toolrelay.amqp import topology
from toolrelay.amqp.connection import AmqpConnection, broker_request
from toolrelay.amqp.topology import Queues


class WaitingQueues:
    """They are declared in order when first needed, so those that exist are the first of the list."""

    def __init__(self, connection: AmqpConnection, queues: Queues) -> None:
        self.depths: dict[str, int] = {}
        """Of those that exist. Between two polls, the worker adds what it parks and takes off what it gets."""
        self._connection = connection
        self._queues = queues
        self._channel: AbstractChannel | None = None

    @property
    def total(self) -> int:
        return sum(max(depth, 0) for depth in self.depths.values())

    async def declare_next(self) -> None:
        """Raises `topology.AccessRefused`."""
        if queue := next((each for each in self._queues.waiting if each not in self.depths), None):
            await topology.declare_waiting_queue(self._connection, self._queues, queue)
            self.depths.setdefault(queue, 0)

    async def poll(self, *, look_for_new: bool, skipping: Container[str]) -> None:
        """The broker logs each question about a queue that is missing, so those are asked only on a hint."""
        for queue in self._queues.waiting:
            if (queue in self.depths or look_for_new) and queue not in skipping:
                was_known = queue in self.depths
                await self.recount(queue)
                look_for_new &= was_known or queue in self.depths

    async def recount(self, queue: str) -> int:
        """Gives how many messages fewer it holds than was thought."""
        before = self.depths.get(queue, 0)
        if (depth := await self.count(queue)) is None:
            self.depths.pop(queue, None)
            return 0
        self.depths[queue] = depth + self.depths.get(queue, 0) - before
        return before - depth

    async def count(self, queue: str) -> int | None:
        async with broker_request():
            if self._channel is None or self._channel.is_closed:
                self._channel = await self._connection.open_side_channel()
            try:
                return (await self._channel.queue_declare(queue, passive=True)).message_count or 0
            except (aiormq.ChannelNotFoundEntity, aiormq.ChannelAccessRefused):
                self._channel = None
                return None
