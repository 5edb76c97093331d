"""The calls that have ended since a console last heard: exact counts, and as many of their log lines as fit."""

import math
import time
from collections import Counter, defaultdict
from typing import Any

import msgspec

from toolrelay.core import logs
from toolrelay.core.outcomes import CallResult
from toolrelay.core.settings import LogLevel
from toolrelay.telemetry.call_log import CallLog
from toolrelay.telemetry.hooks import CallHook, RunningCall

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
    """The hook that an executor has only while it is watched."""

    def __init__(self, level: LogLevel) -> None:
        self._log = CallLog(level, self._keep_line)
        self._counts: dict[int, Counts] = defaultdict(Counts)
        self._lines: list[msgspec.Raw] = []
        self._characters: Counter[str] = Counter()

    def call_finished(self, running: RunningCall, result: CallResult, seconds: float) -> None:
        counts = self._counts[int(time.time())]
        counts.outcomes[result.outcome] += 1
        counts.durations[int(_BUCKETS_A_DOUBLING * math.log2(max(seconds * 1000 / _FASTEST_MS, 1)))] += 1
        if self._characters[result.outcome] < _MAX_CHARACTERS_AN_OUTCOME:
            self._log.call_finished(running, result, seconds)

    def take(self) -> tuple[dict[int, Counts], list[msgspec.Raw]]:
        """The counts by Unix second, and the lines. It then starts afresh."""
        taken = self._counts, self._lines
        self._counts, self._lines, self._characters = defaultdict(Counts), [], Counter()
        return taken

    def _keep_line(self, fields: dict[str, Any]) -> None:
        line = logs.json_line("call.finished", fields)
        if len(line) > _MAX_LINE:
            line = logs.json_line("call.finished", fields | {"arguments": _TOO_LARGE})
        self._characters[fields["outcome"]] += len(line)
        self._lines.append(msgspec.Raw(line))
