"""A 10 MB response with `select`, one after another, beside a steady stream of small calls."""

import asyncio
import time
import timeit
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import orjson

from bench.harness import Harness, Setup
from bench.meter import Latency, interleave
from bench.report import goal_at_most, print_latencies
from bench.traffic import STEADY_RATE, steady_stream
from bench.workload import Read, Workload, function, listing, read_function

PRODUCTS = 104_000
SELECT = "{target: target, last: products[-1].id}"


@dataclass(frozen=True)
class LargeRead(Read):
    """A read whose response is large, and is reduced by `select`."""

    def _api_response(self) -> dict[str, Any]:
        """What `select` leaves of it."""
        return {"target": self.target, "last": PRODUCTS - 1}


async def run(harness: Harness, calls: int, rounds: int) -> None:
    parse_ms = 1000 * min(timeit.repeat(partial(orjson.loads, listing(PRODUCTS)), number=1, repeat=5))
    seconds = max(calls / 2500, 2)
    small_calls, large_calls = map(Workload(calls).call, count()), (LargeRead.numbered(n, PRODUCTS) for n in count())

    async def alone() -> Latency:
        async with steady_stream(run.queues, small_calls) as latencies:
            await asyncio.sleep(seconds)
        return Latency.of(latencies)

    async def beside_large() -> Latency:
        async with steady_stream(run.queues, small_calls) as latencies:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                large_latencies.append(await run.queues.ask(next(large_calls)))
        return Latency.of(latencies)

    large_latencies: list[float] = []
    with harness.api() as other_api:  # So that the small calls never wait for the API to write a large response.
        selecting = read_function(other_api) | {"response": {"select": SELECT}}
        async with harness.run(Setup(lambda api_url: [function(api_url), selecting])) as run:
            run.start_worker()
            for warm_up in (small_calls, large_calls):
                await run.queues.ask(next(warm_up))
            figures = await interleave({"alone": alone, "beside large responses": beside_large}, rounds)

    print_latencies(
        f"{STEADY_RATE} small calls a second for {seconds:g} s, medians of {rounds}", "small calls", figures
    )
    size, large_ms = len(listing(PRODUCTS)) / 1e6, 1000 * sum(large_latencies) / len(large_latencies)
    print(f"A response of {size:.1f} MB takes {large_ms:.0f} ms to answer, and orjson {parse_ms:.0f} ms to parse.")
    without, beside = figures.values()
    goal_at_most(parse_ms, beside.p99_ms - without.p99_ms, "ms more at the p99, against one parse")
