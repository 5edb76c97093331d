"""The report on workers' logs: each function's calls, outcomes and percentiles, and the slowest calls."""

import heapq
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

from toolrelay.admin.log_files import LoggedCall, LogReader
from toolrelay.admin.tables import table
from toolrelay.core.outcomes import Outcome

Report = dict[str, Any]

_PERCENTILES = {"p50_ms": 50, "p95_ms": 95, "p99_ms": 99, "max_ms": 100}
# The names that models make up have no bound, so they share a row.
_UNKNOWN = "(unknown)"
_NO_CALLS = "No call was logged. At the log level Release, none is: set TOOLRELAY_LOG_LEVEL to Debug."


@dataclass(slots=True)
class _FunctionStats:
    outcomes: Counter[str] = field(default_factory=Counter)
    durations: Counter[float] = field(default_factory=Counter)
    """Logged durations have one decimal and so repeat: counting them is exact, and smaller than keeping them."""

    def summary(self) -> dict[str, Any]:
        durations = sorted(self.durations)
        ranks = list(accumulate(self.durations[duration] for duration in durations))
        calls = ranks[-1]
        percentiles = {key: durations[bisect_left(ranks, calls * share / 100)] for key, share in _PERCENTILES.items()}
        outcomes = sorted(self.outcomes.items(), key=lambda item: (-item[1], item[0]))
        return {"calls": calls, "outcomes": dict(outcomes), **percentiles}


def build_report(paths: Iterable[Path], max_slow_calls: int) -> Report:
    reader = LogReader()
    by_function: defaultdict[str, _FunctionStats] = defaultdict(_FunctionStats)

    def counted_calls() -> Iterator[LoggedCall]:
        for path in paths:
            for call in reader.calls_in(path):
                stats = by_function[_UNKNOWN if call["outcome"] == Outcome.UNKNOWN_FUNCTION else call["function"]]
                stats.outcomes[call["outcome"]] += 1
                stats.durations[call["duration_ms"]] += 1
                yield call

    # Asked for none, nlargest would not read the calls at all.
    slowest = heapq.nlargest(max(max_slow_calls, 1), counted_calls(), key=_total_ms)
    functions = [{"function": name, **stats.summary()} for name, stats in by_function.items()]
    return {
        "calls": sum(each["calls"] for each in functions),
        "functions": sorted(functions, key=lambda each: (-each["calls"], each["function"])),
        "slowest": [_time_breakdown(call) for call in slowest[:max_slow_calls]],
        "skipped": {"other_events": reader.other_events, "unreadable": reader.unreadable},
        "notes": reader.notes or ([] if functions else [_NO_CALLS]),
    }


def _total_ms(call: LoggedCall) -> float:
    """With the wait before its start, as for a rate limit."""
    return round((call.get("queued_ms") or 0.0) + call["duration_ms"], 1)


def _time_breakdown(call: LoggedCall) -> dict[str, Any]:
    total, upstream = _total_ms(call), call.get("upstream_ms")
    waiting = None if upstream is None else round(max(total - upstream, 0.0), 1)
    logged = {key: call.get(key) for key in LoggedCall.__annotations__ if key != "event"}
    return logged | {"total_ms": total, "waiting_ms": waiting}


def report_as_text(report: Report) -> str:
    skipped = report["skipped"]
    totals = (
        f"Calls: {report['calls']:,}. Lines skipped: {sum(skipped.values()):,} "
        f"({skipped['other_events']:,} of other events, {skipped['unreadable']:,} unreadable)."
    )
    parts = (_functions_table(report["functions"]), _slowest_table(report["slowest"]), [totals, *report["notes"]])
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _functions_table(functions: list[dict[str, Any]]) -> list[str]:
    headings = ("Function", "Calls", "p50 ms", "p95 ms", "p99 ms", "Max ms", "Outcomes")
    rows = [
        (
            *(each[key] for key in ("function", "calls", *_PERCENTILES)),
            ", ".join(f"{outcome} {count:,}" for outcome, count in each["outcomes"].items()),
        )
        for each in functions
    ]
    return table(headings, rows, numeric=range(1, 6)) if rows else []


def _slowest_table(calls: list[dict[str, Any]]) -> list[str]:
    columns = {
        "tool_call_id": "Slowest calls",
        "function": "Function",
        "outcome": "Outcome",
        "http_status": "Status",
        "total_ms": "Total ms",
        "upstream_ms": "API ms",
        "waiting_ms": "Waiting ms",
        "attempts": "Attempts",
    }
    rows = [[call[key] for key in columns] for call in calls]
    return table(list(columns.values()), rows, numeric=range(3, 8)) if rows else []
