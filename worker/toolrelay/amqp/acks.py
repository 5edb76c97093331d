"""The acks of one channel, sent in batches."""

import math

from toolrelay.amqp.connection import AmqpConnection
from toolrelay.amqp.protocol import Basic


class Acks:
    """Which deliveries are finished, and the fewest frames that say so."""

    def __init__(self, connection: AmqpConnection) -> None:
        self._connection = connection
        self.unfinished: dict[int, None] = {}
        """Delivery tags, in the order of delivery."""
        self.finished: list[int] = []

    def finish(self, tag: int) -> bool:
        """True for the first of a batch."""
        del self.unfinished[tag]
        self.finished.append(tag)
        return len(self.finished) == 1

    def send(self) -> list[int]:
        """One ack covers all tags below the oldest unfinished one. A slow call holds back no other's ack."""
        finished, self.finished = self.finished, []
        oldest = next(iter(self.unfinished), math.inf)
        acks = [Basic.Ack(tag) for tag in finished if tag > oldest]
        if len(acks) < len(finished):
            acks.append(Basic.Ack(max(tag for tag in finished if tag < oldest), multiple=True))
        if not self._connection.lost.done():
            protocol = self._connection.protocol
            protocol.send(*map(protocol.encode, acks))
            protocol.flush()
        return finished
