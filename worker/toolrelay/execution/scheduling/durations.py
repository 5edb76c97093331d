"""How long each function has lately needed."""

import heapq
from collections import defaultdict, deque

_SAMPLES = 100
_MAX_AGE = 30.0
# One outlier in so many successes is not held against the function.
_SAMPLES_FOR_AN_OUTLIER = 50
_MARGIN = 1.15
_REUSE_SECONDS = 0.05


class Durations:
    """The seconds of recent successes, by function."""

    def __init__(self) -> None:
        self._samples: defaultdict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=_SAMPLES))
        self._estimates: dict[str, tuple[float, float]] = {}
        """When each was made, and its seconds."""
        self.most_ever_needed = 0.0
        """By any function. A call with more time than this needs no closer look."""

    def record(self, function: str, started_at: float, ended_at: float) -> None:
        self._samples[function].append((ended_at, seconds := ended_at - started_at))
        if seconds * _MARGIN > self.most_ever_needed:
            self.most_ever_needed = seconds * _MARGIN
            self._estimates.pop(function, None)

    def needed(self, function: str, now: float) -> float:
        """Enough for nearly every call. 0 if there has been no recent success."""
        if function not in self._samples:
            return 0
        # Behind a backlog, every write asks twice.
        if not (estimate := self._estimates.get(function)) or abs(now - estimate[0]) > _REUSE_SECONDS:
            estimate = self._estimates[function] = now, self._estimate(function, now)
        return estimate[1]

    def _estimate(self, function: str, now: float) -> float:
        recent = [seconds for ended_at, seconds in self._samples[function] if now - ended_at < _MAX_AGE]
        longest = heapq.nlargest(2 if len(recent) >= _SAMPLES_FOR_AN_OUTLIER else 1, recent)
        return longest[-1] * _MARGIN if longest else 0
