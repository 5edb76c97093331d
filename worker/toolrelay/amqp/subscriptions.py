"""A worker's subscriptions, and when one can be cancelled without harm."""

import time
from dataclasses import dataclass, field
from itertools import islice

PREFERRED, SHIELD = 1, 2


@dataclass(slots=True, eq=False)
class Subscription:
    """One AMQP consumer. A prefetch cannot be changed, so a worker shifts its credit by opening and cancelling these.

    A message that is on its way during a cancel returns to its queue marked as redelivered, and a write in it would
    be answered `outcome_unknown`. None is on its way while the subscription is full.
    """

    queue: str
    prefetch: int
    priority: int = 0
    """While it has room, the queue's subscriptions of a lower priority get nothing."""
    tag: str = ""
    is_open: bool = True
    unacked: dict[int, float] = field(default_factory=dict)
    """When each delivery came, oldest first."""
    last_delivery_at: float = field(default_factory=time.monotonic)

    @property
    def is_preferred(self) -> bool:
        return self.priority == PREFERRED

    @property
    def room(self) -> int:
        return self.prefetch - len(self.unacked) if self.is_open else 0

    @property
    def is_full(self) -> bool:
        return len(self.unacked) >= self.prefetch

    def is_quiet(self, now: float, seconds: float) -> bool:
        return now - self.last_delivery_at > seconds

    def is_clogged(self, now: float, seconds: float) -> bool:
        """It is full, and half of it has been there for so long."""
        return self.is_full and now - next(islice(self.unacked.values(), (self.prefetch - 1) // 2, None)) > seconds
