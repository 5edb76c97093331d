"""How far a call has got. Every claim about whether the API saw it rests on this."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from toolrelay.core.outcomes import CANCELLED, CallFailed, Outcome
from toolrelay.core.response_budget import Lease

DELIVERY_LOST = "The worker lost the broker, so another worker answers this call."


class Watcher(Protocol):
    """The poller of a call that its API accepts first and finishes later."""

    accepted_at: float | None

    def stop(self) -> bool:
        """Asks it not to wait for the end. True if the API has accepted the call, which then ends by itself."""


@dataclass(slots=True)
class SendState:
    """What one call has sent so far, and until when it may send."""

    owns_delivery: Callable[[], bool]
    deadline: float = 0.0
    """On the clock of `time.monotonic`."""
    latest_deadline: float = math.inf
    """The message's deadline. Waiting moves `deadline`, but never past this."""
    attempts: int = 0
    """Of all its requests: each page has its own."""
    retries: int = 0
    requests_sent: int = 0
    """Counts a request from just before its first byte."""
    in_doubt: bool = False
    """It may have taken effect, and nobody can tell. Only a success clears this."""
    status: int | None = None
    upstream_seconds: float = 0.0
    lease: Lease | None = None
    """Its room for responses. A request for a token belongs to no call, and has none."""
    is_cancelled: bool = False
    on_first_byte: Callable[[], None] | None = None
    watcher: Watcher | None = None

    @classmethod
    def detached(cls, deadline: float) -> Self:
        """For a request that belongs to no call, such as one for a token."""
        return cls(lambda: True, deadline)

    def postpone(self, seconds: float) -> None:
        """Gives back time that the worker, not the API, made the call wait."""
        self.deadline = min(self.deadline + seconds, self.latest_deadline)

    def require_delivery(self) -> None:
        if not self.owns_delivery():
            raise CallFailed(Outcome.INTERRUPTED, DELIVERY_LOST)

    def before_first_byte(self) -> None:
        """The one gate between "not sent" and "perhaps sent"."""
        self.require_delivery()
        if self.is_cancelled:
            raise CallFailed(Outcome.CANCELLED, CANCELLED.message)
        if time.monotonic() >= self.deadline:
            raise TimeoutError  # Nobody would wait for its answer.
        self.requests_sent += 1
        self.status = None
        if self.on_first_byte:
            self.on_first_byte()
