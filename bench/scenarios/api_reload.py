"""An API of 1,000 functions, a file each: how long a change to its own file takes, under traffic."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import orjson

from bench.harness import Harness, Setup
from bench.meter import interleave
from bench.report import goal_at_most
from bench.scenarios.large_catalog import STALL_MS
from bench.traffic import steady_stream
from bench.workload import Workload, catalog, function

FUNCTIONS = 1000


@dataclass(frozen=True)
class Timings:
    """The times of one reload."""

    seconds_to_reload: float
    max_ms_at_rest: float
    max_ms_in_reload: float


async def run(harness: Harness, calls: int, rounds: int) -> None:
    (timings,) = (await interleave({"reload": partial(_reload, harness)}, rounds)).values()
    print(f"\nAn API of {FUNCTIONS:,} functions, medians of {rounds}")
    goal_at_most(2, timings.seconds_to_reload, "s from a change of the API to its functions")
    what = f"ms for the slowest call meanwhile, and {timings.max_ms_at_rest:.0f} ms with no change"
    goal_at_most(STALL_MS, timings.max_ms_in_reload, what)


def _api(api_url: str, active: str) -> dict[str, Any]:
    own = function(api_url)
    shared = {"headers": own["headers"], "parameters": own["parameters"][:1]}
    return {"api": "store", "baseUrl": api_url, **shared, "overrides": {active: {"isActive": True}}}


def _members(_api_url: str) -> list[dict[str, Any]]:
    joined = {"api": "store", "isActive": False, "headers": None}
    return [each | joined | {"parameters": each["parameters"][1:]} for each in catalog("", FUNCTIONS)]


async def _reload(harness: Harness) -> Timings:
    calls, file = map(Workload(1).call, count()), harness.functions / "_store.json"
    async with harness.run(Setup(_members)) as run:
        file.write_bytes(orjson.dumps(_api(run.api_url, active="createProduct")))
        run.start_worker()
        await run.until_logged("worker.ready")
        await run.queues.ask(next(calls))
        async with steady_stream(run.queues, calls) as at_rest:
            await asyncio.sleep(1.5)
        async with steady_stream(run.queues, calls) as in_reload:
            changed = time.perf_counter()
            file.write_bytes(orjson.dumps(_api(run.api_url, active="*")))
            await run.until_logged("catalog.loaded", times=2)
            to_reload = time.perf_counter() - changed
            await run.queues.ask(replace(next(calls), name=f"createProduct{FUNCTIONS - 1}"))
    return Timings(to_reload, 1000 * max(at_rest), 1000 * max(in_reload))
