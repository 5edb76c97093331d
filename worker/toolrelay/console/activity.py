"""What the workers have reported, put together."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

import msgspec

from toolrelay.core.outcomes import Outcome
from toolrelay.execution.reports import Report
from toolrelay.telemetry.tally import Counts

MAX_CALLS = 10_000
CHART_SECONDS = 120

_MAX_OF_AN_OUTCOME = 500
_SILENT_AFTER = 5
# A second is shown once every worker has had time to report all of it.
_SETTLING_SECONDS = 2


class Line(msgspec.Struct):
    """The keys of a `call.finished` that the list of calls shows and is filtered by."""

    function: str
    outcome: str
    timestamp: str
    duration_ms: float
    tenant: str | None = None
    user: str | None = None
    tool_call_id: str | None = None
    message_id: str | None = None


class Call(msgspec.Struct):
    """One line, with its number in the order of arrival."""

    number: int
    line: Line
    json: bytes

    def matches(self, filters: Mapping[str, str]) -> bool:
        line = self.line
        texts = {
            "function": (line.function,),
            "tenant": (line.tenant, line.user),
            "id": (line.tool_call_id, line.message_id),
        }
        for key, wanted in filters.items():
            if key == "outcome":
                if line.outcome != wanted and not (wanted == "failed" and line.outcome != Outcome.OK):
                    return False
            elif not any(wanted.casefold() in text.casefold() for text in texts[key] if text):
                return False
        return True

    def as_json(self) -> dict[str, Any]:
        """The whole line goes as text, in which a browser rounds no number."""
        return {"number": self.number, "line": self.line, "text": msgspec.json.format(self.json).decode()}


class Activity:
    """The latest calls, the counts of the last minutes, and each worker's last report."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.lines_received = 0
        self._reports: dict[str, tuple[float, Report]] = {}
        self._counts: dict[int, Counts] = defaultdict(Counts)
        self._waiting: dict[int, int] = {}
        self._calls: deque[Call] = deque(maxlen=MAX_CALLS)
        # At full speed the latest calls are those of a few seconds, and a failure has to outlast them.
        self._older_failures: dict[str, deque[Call]] = defaultdict(lambda: deque(maxlen=_MAX_OF_AN_OUTCOME))

    def add(self, report: Report) -> None:
        now = time.time()
        clock_skew = int(now - report.time)
        for second, counts in report.counts.items():
            self.totals.update(counts.outcomes)
            self._counts[second + clock_skew].add(counts)
        for raw in report.lines:
            self._add_call(bytes(raw))
        self._reports[report.process] = now, msgspec.structs.replace(report, counts={}, lines=[])
        self._waiting[int(now)] = sum(each.waiting_calls for each in self.reports())
        for by_second in (self._counts, self._waiting):
            for second in [second for second in by_second if second < now - 2 * CHART_SECONDS]:
                del by_second[second]

    def reports(self) -> list[Report]:
        """Of the workers that have been heard lately."""
        heard_since = time.time() - _SILENT_AFTER
        self._reports = {process: last for process, last in self._reports.items() if last[0] > heard_since}
        return sorted((report for _, report in self._reports.values()), key=lambda report: report.worker)

    def seconds(self) -> dict[int, Counts]:
        last = int(time.time()) - _SETTLING_SECONDS
        return {second: self._counts.get(second, Counts()) for second in range(last - CHART_SECONDS + 1, last + 1)}

    def waiting_at(self, second: int) -> int | None:
        """The calls that waited in the workers' memory."""
        return self._waiting.get(second, self._waiting.get(second - 1))

    def calls(self, filters: Mapping[str, str], before: int | None, limit: int) -> list[Call]:
        """Newest first."""
        earlier = (call for call in self._newest_first() if before is None or call.number < before)
        return list(islice((call for call in earlier if call.matches(filters)), limit))

    def _add_call(self, json: bytes) -> None:
        line = msgspec.json.decode(json, type=Line)
        if len(self._calls) == MAX_CALLS and (oldest := self._calls[0]).line.outcome != Outcome.OK:
            self._older_failures[oldest.line.outcome].append(oldest)
        self.lines_received += 1
        self._calls.append(Call(self.lines_received, line, json))

    def _newest_first(self) -> Iterator[Call]:
        yield from reversed(self._calls)
        yield from sorted(chain(*self._older_failures.values()), key=lambda call: -call.number)
