"""Gates: the conditions that a call waits for. Here are those that a function's file sets."""

import math
from collections import deque
from dataclasses import dataclass

from toolrelay.core.outcomes import CallFailed, Outcome

# An API counts a request when it arrives: some time after it was sent, and before it is answered.
_TRANSIT_SHARE = 0.07
_MAX_TRANSIT = 0.25


class Gate:
    """One condition for a start. The defaults let everything through."""

    reason = "it is at a limit"
    """Completes the sentence "This call was not sent: …"."""

    def opens_at(self, now: float) -> float:
        """When the next call may pass. Infinite while that depends on another call's end."""
        return now

    def earliest(self, now: float, ahead: int) -> float:
        """A time before which a call certainly cannot pass, with so many before it in line."""
        return now

    def enter(self, now: float) -> None:
        """A call passes."""

    def is_idle(self, now: float) -> bool:
        """It remembers nothing that matters, and may be dropped."""
        return False

    def refusal(self, seconds: float) -> CallFailed:
        wait = max(math.ceil(seconds), 1)
        message = f"This call was not sent: {self.reason}. Try again in {wait} s."
        return CallFailed(Outcome.RATE_LIMITED, message, retryAfter=wait)


class ConcurrencyLimit(Gate):
    """`maxConcurrency`."""

    def __init__(self, calls: int, subject: str = "the function") -> None:
        self.reason = f"{subject} is at its limit of {calls} calls at once"
        self._limit = calls
        self._running = 0

    def opens_at(self, now: float) -> float:
        return now if self._running < self._limit else math.inf

    def enter(self, now: float) -> None:
        self._running += 1

    def leave(self) -> None:
        self._running -= 1

    def is_idle(self, now: float) -> bool:
        return not self._running


@dataclass(slots=True)
class SentRequest:
    """A request that counts against a rate limit."""

    counts_until: float


class RateWindow(Gate):
    """`rateLimit`, as a sliding window. A request counts from its admission, until `per` after the API has it."""

    def __init__(self, requests: int, per: float, subject: str = "the function") -> None:
        self.reason = f"{subject} is at its limit of {requests} requests in {per:g} s"
        self._limit, self._per = requests, per
        self._sent: deque[SentRequest] = deque()
        self._unsent = 0
        self._max_unsent = requests
        self._closed_until = 0.0

    def opens_at(self, now: float) -> float:
        self._forget(now)
        if self._unsent >= self._max_unsent:
            return math.inf
        is_full = self._unsent + len(self._sent) >= self._limit
        return max(self._sent[0].counts_until if is_full else now, self._closed_until)

    def earliest(self, now: float, ahead: int) -> float:
        self._forget(now)
        free = self._limit - self._unsent - len(self._sent)
        if ahead < free:
            return max(now, self._closed_until)
        windows, place = divmod(ahead - free, self._limit)
        freed_at = self._sent[place].counts_until if place < len(self._sent) else now + self._per
        return max(freed_at + windows * self._per, self._closed_until)

    def enter(self, now: float) -> None:
        self._unsent += 1

    def leave_unsent(self) -> None:
        self._unsent -= 1

    def sent(self, now: float) -> SentRequest:
        self._unsent -= 1
        self._max_unsent = min(self._max_unsent + 1, self._limit)
        self._sent.append(request := SentRequest(now + self._per + min(self._per * _TRANSIT_SHARE, _MAX_TRANSIT)))
        return request

    def answered(self, request: SentRequest, now: float) -> None:
        request.counts_until = min(request.counts_until, now + self._per)

    def close_until(self, moment: float) -> None:
        """The fleet has used the window up. Afterwards, calls ask it one at a time until it has room again."""
        self._closed_until, self._max_unsent = max(self._closed_until, moment), 1

    def is_idle(self, now: float) -> bool:
        self._forget(now)
        return not (self._sent or self._unsent) and now >= self._closed_until

    def _forget(self, now: float) -> None:
        while self._sent and self._sent[0].counts_until <= now:
            self._sent.popleft()
