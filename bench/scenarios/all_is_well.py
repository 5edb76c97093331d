"""What waiting and parking cost when nothing is wrong: a backlog to a fast API, and one to a slow API alone."""

import time
from dataclasses import dataclass
from functools import partial

from bench.harness import Harness, Setup
from bench.meter import interleave
from bench.pressure import DEFAULT_CONCURRENCY
from bench.report import goal_at_least, goal_at_most, print_rows
from bench.workload import Workload

API_DELAY = 0.5
IDEAL_RATE = DEFAULT_CONCURRENCY / API_DELAY
SLOW_CALLS = 20 * DEFAULT_CONCURRENCY


@dataclass(frozen=True)
class Backlog:
    """How fast a backlog drained, and how many waiting queues it took."""

    calls_per_second: float
    waiting_queues: float


async def run(harness: Harness, calls: int, rounds: int) -> None:
    measures = {
        f"{calls:,} writes to a fast API": partial(measure, harness, calls, 0),
        f"{SLOW_CALLS:,} writes to a {API_DELAY} s API": partial(measure, harness, SLOW_CALLS, API_DELAY),
    }
    figures = await interleave(measures, rounds)
    rows = ((label, f"{row.calls_per_second:,.0f}", f"{row.waiting_queues:g}") for label, row in figures.items())
    print_rows(f"One API alone, medians of {rounds}", ("backlog", "calls/s", "waiting queues used"), rows)
    fast, slow = figures.values()
    goal_at_most(0, fast.waiting_queues, "waiting queues used for the fast API")
    goal_at_least(90, 100 * slow.calls_per_second / IDEAL_RATE, f"% of the slow API's ideal {IDEAL_RATE:g} a second")


async def measure(harness: Harness, calls: int, api_delay: float) -> Backlog:
    async with harness.run(Setup(api_delay=api_delay)) as run:
        await run.queues.fill_with(map(Workload(0).call, range(calls)))
        run.start_worker()
        await run.until_served(1)
        started = time.perf_counter() - api_delay
        await run.until_served(calls)
        await run.until_replied(calls)
        return Backlog(calls / (time.perf_counter() - started), len(await run.queues.waiting_queues()))
