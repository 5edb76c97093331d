"""The backlog over HTTPS, against HTTP. The warm-up opens the connections, and the timed calls reuse them."""

from bench.contenders import TOOLRELAY
from bench.harness import DEFAULT_SETUP, Harness, Setup
from bench.report import goal_at_most, print_table
from bench.workload import Workload


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload, setups = (
        Workload(max(calls // 4, 1000), min_warm_up=1000),
        {"HTTP": DEFAULT_SETUP, "HTTPS": Setup(https=True)},
    )
    figures = await harness.drain_interleaved(
        {label: (TOOLRELAY, workload, setup) for label, setup in setups.items()}, rounds
    )
    print_table(f"A backlog of {workload.timed:,} calls, 256 in flight, medians of {rounds}", "API", figures)
    http, https = figures.values()
    goal_at_most(1.5, https.cpu_us_per_call / http.cpu_us_per_call, "times the CPU a call of HTTP")
