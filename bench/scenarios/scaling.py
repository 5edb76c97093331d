"""1, 2, 4 and 8 workers against an API that takes 200 ms, at a concurrency that leaves CPU to spare."""

import asyncio
import time

import psutil  # type: ignore[import-untyped, unused-ignore]

from bench.harness import Harness, Setup
from bench.report import goal_at_least, print_rows
from bench.traffic import feed
from bench.workload import Workload

FLEETS = (1, 2, 4, 8)
CONCURRENCY = 12
DELAY = 0.2


async def run(harness: Harness, calls: int, rounds: int) -> None:
    """The API's delay sets the pace, so one round is as good as three."""
    waves = max(calls // 800, 10)
    figures = {workers: await _measure(harness, workers, waves) for workers in FLEETS}
    shares = {workers: speed / workers / figures[1][0] for workers, (speed, _) in figures.items()}
    rows = ((str(n), f"{speed:,.0f}", f"{shares[n]:.0%}", f"{busy:.0f}%") for n, (speed, busy) in figures.items())
    title = f"Workers with {CONCURRENCY} in flight each, against a 200 ms API"
    print_rows(title, ("workers", "calls/s", "of linear", "the machine's CPU in use"), rows)
    goal_at_least(0.9, min(shares[workers] for workers in FLEETS[1:]), "of linear, at the worst")


async def _measure(harness: Harness, workers: int, waves: int) -> tuple[float, float]:
    in_flight = workers * CONCURRENCY
    workload = Workload(waves * in_flight, min_warm_up=3 * in_flight)
    async with harness.run(Setup(settings={"CONCURRENCY": CONCURRENCY}, api_delay=DELAY)) as run:
        for _ in range(workers):
            run.start_worker()
        await run.until_logged("worker.ready")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(feed(run.queues, iter(workload), unanswered=2 * in_flight))
            await run.until_served(workload.warm_up)
            started, _ = time.perf_counter(), psutil.cpu_percent()
            await run.until_served(len(workload))
            return workload.timed / (time.perf_counter() - started), psutil.cpu_percent()
