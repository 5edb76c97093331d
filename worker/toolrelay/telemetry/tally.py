"""The calls that have ended since a console last heard: exact counts, and as many of their log lines as fit."""

import math
import time
from collections import Counter, defaultdict
from typing import Any

import msgspec

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallResult
from toolrelay.telemetry.call_log import CallLog
from toolrelay.telemetry.hooks import CallHook, Hooks, RunningCall

# Each outcome has this much in a report, so a flood of `ok` never crowds out a failure.
_MAX_CHARACTERS_AN_OUTCOME = 2**18
_MAX_LINE = 2**14
_TOO_LARGE = "They are too large for the console. The worker's log has them."
_FASTEST_MS = 0.1
_BUCKETS_A_DOUBLING = 8


class Counts(msgspec.Struct):
    """The calls that ended in one second."""

    outcomes: dict[str, int] = msgspec.field(default_factory=Counter)
    durations: dict[int, int] = msgspec.field(default_factory=Counter)
    """By bucket, each 9% wider than the last."""

    def count(self, outcome: str, seconds: float) -> None:
        self.outcomes[outcome] += 1
        self.durations[int(_BUCKETS_A_DOUBLING * math.log2(max(seconds * 1000 / _FASTEST_MS, 1)))] += 1

    def add(self, other: "Counts") -> None:
        self.outcomes = Counter(self.outcomes) + Counter(other.outcomes)
        self.durations = Counter(self.durations) + Counter(other.durations)

    def percentile_ms(self, percent: int) -> float | None:
        left = sum(self.durations.values()) * percent / 100
        for bucket, calls in sorted(self.durations.items()):
            if (left := left - calls) <= 0:
                return round(_FASTEST_MS * math.exp2((bucket + 0.5) / _BUCKETS_A_DOUBLING), 1)
        return None


class CallTally(CallHook):
    """The hook that an executor has only while it is watched. It takes its lines from the log's hook, ready made."""

    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        self._log = next(hook for hook in hooks if isinstance(hook, CallLog))
        self._ended: list[tuple[float, str, float]] = []
        self._lines: list[str] = []
        self._characters: dict[str, int] = defaultdict(int)

    def start(self) -> None:
        self._hooks.append(self)
        self._log.copy_to((*self._log.readers, self._keep_line))

    def stop(self) -> None:
        self._hooks.remove(self)
        self._log.copy_to(tuple(reader for reader in self._log.readers if reader != self._keep_line))

    def call_finished(self, running: RunningCall, result: CallResult, seconds: float) -> None:
        self._ended.append((time.time(), result.outcome, seconds))

    def take(self) -> tuple[dict[int, Counts], list[msgspec.Raw]]:
        """The counts by Unix second, and the lines. It then starts afresh."""
        counts: dict[int, Counts] = defaultdict(Counts)
        for ended_at, outcome, seconds in self._ended:
            counts[int(ended_at)].count(outcome, seconds)
        lines = list(map(msgspec.Raw, self._lines))
        self._ended, self._lines, self._characters = [], [], defaultdict(int)
        return counts, lines

    def _keep_line(self, fields: dict[str, Any], line: str) -> None:
        if self._characters[outcome := fields["outcome"]] < _MAX_CHARACTERS_AN_OUTCOME:
            if len(line) > _MAX_LINE:
                line = exactjson.text(exactjson.loads(line) | {"arguments": _TOO_LARGE})
            self._characters[outcome] += len(line)
            self._lines.append(line)
