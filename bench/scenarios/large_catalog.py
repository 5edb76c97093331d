"""A catalog of 5,000 functions, a file each: the start, a reload under traffic, and the cost of a call."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import orjson

from bench.contenders import TOOLRELAY
from bench.harness import Entry, Harness, Setup
from bench.meter import interleave
from bench.report import goal_at_most, print_table
from bench.traffic import steady_stream
from bench.workload import Workload, catalog, function

FUNCTIONS = 5000
LARGE = Setup(partial(catalog, size=FUNCTIONS))
STALL_MS = 100
"""A longer wait than this counts as a stall."""


@dataclass(frozen=True)
class Timings:
    """The times of one start and one reload."""

    seconds_to_ready: float
    seconds_to_reload: float
    max_ms_at_rest: float
    max_ms_in_reload: float


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload = Workload(max(calls // 2, 1000))
    entries: dict[str, Entry] = {
        "one function": (TOOLRELAY, workload),
        f"one of {FUNCTIONS:,}": (TOOLRELAY, workload, LARGE),
    }
    figures = await harness.drain_interleaved(entries, rounds)
    (timings,) = (await interleave({"start and reload": partial(_start_and_reload, harness)}, rounds)).values()

    print_table(f"A backlog of {workload.timed:,} calls, medians of {rounds}", "calls go to", figures)
    small, large = figures.values()
    goal_at_most(1.1, large.cpu_us_per_call / small.cpu_us_per_call, "times the CPU a call of one function")
    goal_at_most(3, timings.seconds_to_ready, "s from launch to worker.ready")
    goal_at_most(2, timings.seconds_to_reload, "s to reload one changed file")
    what = f"ms for the slowest call meanwhile, and {timings.max_ms_at_rest:.0f} ms with no change"
    goal_at_most(STALL_MS, timings.max_ms_in_reload, what)


async def _start_and_reload(harness: Harness) -> Timings:
    calls = map(Workload(1).call, count())
    async with harness.run(LARGE) as run:
        launched = time.perf_counter()
        run.start_worker()
        await run.until_logged("worker.ready")
        to_ready = time.perf_counter() - launched

        await run.queues.ask(next(calls))
        async with steady_stream(run.queues, calls) as at_rest:
            await asyncio.sleep(1.5)
        async with steady_stream(run.queues, calls) as in_reload:
            changed = time.perf_counter()
            renamed = function(run.api_url) | {"name": "renamed"}
            (harness.functions / "createProduct1.json").write_bytes(orjson.dumps(renamed))
            await run.until_logged("catalog.loaded", times=2)
            to_reload = time.perf_counter() - changed
            await run.queues.ask(replace(next(calls), name="renamed"))
    return Timings(to_ready, to_reload, 1000 * max(at_rest), 1000 * max(in_reload))
