"""A million calls through one worker, fed as it goes. Its memory and open files should stay flat.

That is a hundred times `--calls`.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import psutil  # type: ignore[import-untyped, unused-ignore]

from bench.harness import Harness, Setup
from bench.report import goal_at_most, print_rows
from bench.traffic import feed
from bench.workload import Call, Workload
from toolrelay.local.process import free_port

SAMPLES = 100
WINDOWS = 10


@dataclass(frozen=True)
class Sample:
    """The worker's memory and open files at one moment."""

    rss_mb: float
    open_files: int


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload, samples = Workload(100 * calls), list[Sample]()
    async with harness.run(Setup(settings={"HTTP_PORT": free_port()})) as run:
        worker = psutil.Process(run.start_worker().pid)
        await run.until_logged("worker.ready")
        started = time.monotonic()
        await feed(run.queues, _sampling(workload, worker, samples), unanswered=1000)
        seconds = time.monotonic() - started

    # Connections come and go, so windows are compared by their peaks.
    size = SAMPLES // WINDOWS
    peaks = [_peak(samples[start : start + size]) for start in range(0, SAMPLES, size)]
    rows = (
        (f"{workload.timed * number // WINDOWS:,}", f"{peak.rss_mb:.1f}", str(peak.open_files))
        for number, peak in enumerate(peaks, 1)
    )
    title = f"{workload.timed:,} calls in {seconds:.0f} s, with metrics on"
    print_rows(title, ("up to call", "peak RSS, MB", "most open files"), rows)
    early, late = _peak(peaks[:3]), _peak(peaks[-3:])
    goal_at_most(1.05, late.rss_mb / early.rss_mb, "times the memory at the end, against the start")
    goal_at_most(1.05, late.open_files / early.open_files, "times the open files")


def _sampling(workload: Workload, worker: psutil.Process, samples: list[Sample]) -> Iterator[Call]:
    for number in range(1, workload.timed + 1):
        yield workload.call(number)
        if number * SAMPLES // workload.timed > len(samples):
            samples.append(Sample(worker.memory_info().rss / 1e6, worker.num_fds()))
            if len(samples) % (SAMPLES // WINDOWS) == 0:
                print(f"{number:,} calls", file=sys.stderr)


def _peak(samples: list[Sample]) -> Sample:
    return Sample(max(sample.rss_mb for sample in samples), max(sample.open_files for sample in samples))
