"""2,000 calls in flight against an API that takes 200 ms: toolrelay beside FastStream."""

from bench.contenders import FASTSTREAM, TOOLRELAY
from bench.harness import Harness, Setup
from bench.report import goal_at_least, goal_at_most, print_table
from bench.workload import Workload

IN_FLIGHT = 2000
DELAY = 0.2


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload = Workload(max(calls * 3 // 5, 2 * IN_FLIGHT), min_warm_up=2 * IN_FLIGHT)
    setup = Setup(settings={"CONCURRENCY": IN_FLIGHT}, api_delay=DELAY)
    figures = await harness.drain_interleaved(
        {each.name: (each, workload, setup) for each in (TOOLRELAY, FASTSTREAM)}, rounds
    )
    title = f"{IN_FLIGHT:,} in flight against a 200 ms API, which allows {IN_FLIGHT / DELAY:,.0f} calls/s"
    print_table(f"{title}, medians of {rounds}", "worker", figures)
    ours, theirs = figures.values()
    goal_at_least(3, ours.calls_per_second / theirs.calls_per_second, "times the calls a second of FastStream")
    goal_at_most(1, ours.peak_rss_mb / theirs.peak_rss_mb, "times its memory")
