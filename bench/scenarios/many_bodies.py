"""Small calls, and one to a hung API, beside 200 bodies of 1.8 MiB that arrive at once."""

import asyncio
from dataclasses import dataclass
from itertools import count
from typing import Any

from bench.harness import Harness, Setup
from bench.large_api import products_in
from bench.meter import Latency, interleave
from bench.report import goal_at_most, print_latencies
from bench.traffic import STEADY_RATE, steady_stream
from bench.workload import Read, Workload, function, read_function

BODIES = 200
TIMEOUT = 1


@dataclass(frozen=True)
class CutRead(Read):
    """A read whose result is cut. Comparing all of it would stall the stream of small calls."""

    def accepts(self, result: Any) -> bool:
        return bool(result["truncated"] and result["data"]["target"] == self.target)


@dataclass(frozen=True)
class HungRead(Read):
    """A read that has to time out."""

    name: str = "hang"

    def accepts(self, result: Any) -> bool:
        return bool(result["error"]["code"] == "timeout")


async def run(harness: Harness, calls: int, rounds: int) -> None:
    small_calls, numbers, products = map(Workload(calls).call, count()), count(), products_in(1.8)
    timeouts = []

    async def beside_bodies() -> Latency:
        async with steady_stream(run.queues, small_calls) as latencies, asyncio.TaskGroup() as tasks:
            for _ in range(BODIES):
                tasks.create_task(run.queues.ask(CutRead.numbered(next(numbers), products)))
            timeouts.append(await tasks.create_task(run.queues.ask(HungRead.numbered(next(numbers)))))
        return Latency.of(latencies)

    with harness.api() as large_api, harness.api(delay=3600) as hung_api:
        hanging = read_function(hung_api) | {"name": "hang", "timeout": TIMEOUT}
        async with harness.run(Setup(lambda url: [function(url), read_function(large_api), hanging])) as run:
            run.start_worker()
            await run.queues.ask(next(small_calls))
            figures = await interleave({f"beside {BODIES} bodies of 1.8 MiB": beside_bodies}, rounds)

    print_latencies(f"{STEADY_RATE} small calls a second, medians of {rounds}", "small calls", figures)
    (latency,) = figures.values()
    goal_at_most(250, latency.p99_ms, "ms at the p99")
    goal_at_most(TIMEOUT + 0.5, max(timeouts), f"s to answer a call whose timeout is {TIMEOUT} s")
