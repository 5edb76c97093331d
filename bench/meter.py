"""What a run costs in time, CPU and memory."""

import re
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import psutil  # type: ignore[import-untyped, unused-ignore]

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Row = TypeVar("Row", bound="DataclassInstance")


@dataclass(frozen=True)
class Measurement:
    """The throughput, CPU and memory of one run."""

    calls_per_second: float
    cpu_us_per_call: float
    broker_cpu_us_per_call: float
    peak_rss_mb: float
    seconds_to_first_request: float = 0


def medians(runs: Sequence[Row]) -> Row:
    """Field by field."""
    return type(runs[0])(*map(statistics.median, zip(*map(astuple, runs), strict=True)))


async def interleave(measures: Mapping[str, Callable[[], Awaitable[Row]]], rounds: int) -> dict[str, Row]:
    """Each measure's medians. They take turns, so that a slow minute of the machine's is shared."""
    runs: dict[str, list[Row]] = {label: [] for label in measures}
    for number in range(1, rounds + 1):
        for label, measure in measures.items():
            print(f"round {number} of {rounds}: {label}", file=sys.stderr)
            runs[label].append(await measure())
    return {label: medians(rows) for label, rows in runs.items()}


@dataclass(frozen=True)
class Latency:
    """The percentiles of how long calls waited for their replies."""

    p50_ms: float
    p99_ms: float
    max_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Self:
        percentiles = statistics.quantiles(seconds, n=100, method="inclusive")
        return cls(percentiles[49] * 1000, percentiles[98] * 1000, max(seconds) * 1000)


class Meter:
    """A meter of time and of the worker's and broker's CPU, which starts when it is made."""

    def __init__(self, worker_pid: int, broker_pid: int) -> None:
        self._worker, self._broker = psutil.Process(worker_pid), psutil.Process(broker_pid)
        self._start = self._clocks()

    def read(self, calls: int) -> Measurement:
        wall, worker, broker = ((now - start) / calls for now, start in zip(self._clocks(), self._start, strict=True))
        return Measurement(1 / wall, worker * 1e6, broker * 1e6, _peak_rss(self._worker) / 1e6)

    def _clocks(self) -> tuple[float, float, float]:
        return time.perf_counter(), _cpu_seconds(self._worker), _cpu_seconds(self._broker)


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system + times.children_user + times.children_system)


def _peak_rss(process: psutil.Process) -> int:
    """Linux keeps the peak. Elsewhere, the size at the end of the run stands in for it."""
    status = Path(f"/proc/{process.pid}/status")
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 if peak else int(process.memory_info().rss)
