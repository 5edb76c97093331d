"""Finds the parked copies that a full queue has refused.

RabbitMQ confirms a transaction even when a policy's length limit made a quorum queue refuse its messages. So a worker
keeps what it has moved until the queue's depth shows that it arrived, or the queue takes a confirmed message.
"""

from collections import defaultdict

from toolrelay.amqp.message import Delivery
from toolrelay.amqp.replies import ReplyPublisher
from toolrelay.worker.recovery import ParkingRecord


class RefusalCheck:
    """The moved messages that may not have arrived, by queue."""

    def __init__(self, replies: ReplyPublisher, record: ParkingRecord) -> None:
        self.unchecked: defaultdict[str, list[Delivery]] = defaultdict(list)
        self._replies, self._record = replies, record
        self._checked_once: dict[str, list[Delivery]] = {}
        """Another worker's messages may have made the depth look right, just before the queue was full."""
        self._limited: set[str] = set()
        """Moves that were under way when the limit was found leave no shortfall in the next count."""

    def take(self) -> dict[str, list[Delivery]]:
        """What the next count of each queue will cover."""
        batches, self.unchecked = dict(self.unchecked), defaultdict(list)
        self._checked_once = {queue: batch for queue, batch in self._checked_once.items() if queue in batches}
        if self._record.may_park:
            self._limited.clear()
        return batches

    async def check(self, queue: str, batch: list[Delivery], *, is_short: bool) -> None:
        """`is_short` says that the queue holds fewer than it should, as it also does when others take from it."""
        if queue in self._limited or (is_short and not await self._replies.probe(queue)):
            self._limited.add(queue)
            self._record.forbid(f"The queue '{queue}' is at a length limit, which no waiting queue may have.")
            await self._record.rescue([*self._checked_once.pop(queue, ()), *batch], self._replies)
        else:
            self._checked_once[queue] = batch
