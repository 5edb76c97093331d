"""Tells a worker that is held up from one that is merely busy."""

from collections import deque
from typing import NamedTuple

_CROWDED_SHARE = 0.75
_WINDOW = 1.0
_STALL_SECONDS = 0.25
_GRACE = 0.5
# Above this rate, parking would not get to the end of a backlog much sooner than running it does.
_FAST_RATE = 1000
_STALLED_SHARE = 0.25
_FAST_TURN_SECONDS = 0.03
_BUSY_CPU_SHARE = 0.4


class Load(NamedTuple):
    """A worker at one moment."""

    now: float
    cpu_seconds: float
    answered: int
    """Messages, since it started."""
    turns: int
    """Those that run or wait."""
    waiting_at_gates: int


class Pressure:
    """On while calls that are slow, or wait for a limit, keep the worker from the rest of its queue."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._crowded: deque[Load] = deque()
        """The last second's samples, if the worker was crowded all through it but for short gaps."""
        self._on_until = 0.0

    def is_on(self, now: float) -> bool:
        return now < self._on_until

    def observe(self, load: Load) -> None:
        crowded = self._crowded
        if crowded and load.now - crowded[-1].now > _GRACE:
            crowded.clear()
        if load.turns >= self._concurrency * _CROWDED_SHARE:
            crowded.append(load)
            while len(crowded) > 1 and load.now - crowded[1].now >= _WINDOW:
                crowded.popleft()
            if self._is_slow(crowded[0], load):
                self._on_until = load.now + _GRACE
        if load.waiting_at_gates >= self._concurrency / 2:
            self._on_until = load.now + _GRACE

    def _is_slow(self, first: Load, last: Load) -> bool:
        if (seconds := last.now - first.now) < _STALL_SECONDS:
            return False
        rate, fast = (last.answered - first.answered) / seconds, min(_FAST_RATE, self._concurrency / _FAST_TURN_SECONDS)
        # Parking takes CPU too, so once it has begun, a busy worker proves nothing.
        is_busy = last.cpu_seconds - first.cpu_seconds > seconds * _BUSY_CPU_SHARE and not self.is_on(last.now)
        return rate < fast * _STALLED_SHARE or (seconds >= _WINDOW and rate < fast and not is_busy)
