"""How far a call has got. Every claim about whether the API saw it rests on this."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from toolrelay.core.outcomes import CallFailed, Outcome


@dataclass(slots=True)
class SendState:
    owns_delivery: Callable[[], bool]
    deadline: float = 0.0
    """On the clock of `time.monotonic`."""
    attempts: int = 0
    """Of all its requests: each page has its own."""
    retries: int = 0
    requests_sent: int = 0
    """Counts a request from just before its first byte."""
    in_doubt: bool = False
    """It may have taken effect, and nobody can tell. Only a success clears this."""
    status: int | None = None
    upstream_seconds: float = 0.0

    def require_delivery(self) -> None:
        if not self.owns_delivery():
            raise CallFailed(Outcome.INTERRUPTED, "The worker lost the broker, so another worker answers this call.")

    def before_first_byte(self) -> None:
        """The one gate between "not sent" and "perhaps sent"."""
        self.require_delivery()
        if time.monotonic() >= self.deadline:
            raise TimeoutError  # Nobody would wait for its answer.
        self.requests_sent += 1
        self.status = None
