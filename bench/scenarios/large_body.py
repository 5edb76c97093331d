"""A 1.7 MB body through the embedded client, cut and paged, beside aiohttp with one parse by orjson."""

import gc
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import aiohttp
import orjson
import psutil  # type: ignore[import-untyped, unused-ignore]

from bench.harness import Harness
from bench.meter import interleave
from bench.report import goal_at_most, print_rows
from bench.workload import MAX_RESULT_BYTES, Read, listing, read_function
from toolrelay import Client, ToolrelayError

PRODUCTS = 17_500
CALL = Read.numbered(0, PRODUCTS)
CALLS = 25
PEER = "aiohttp and orjson"
PAGINATION = {"type": "cursor", "parameter": "after", "items": "products", "next": "products[-1].id"}
FUNCTIONS: dict[str, dict[str, Any]] = {
    "cut": {},
    "paged": {"pagination": PAGINATION | {"next": "nextCursor"}},
    "paged_by_last_id": {"pagination": PAGINATION},
}


@dataclass(frozen=True)
class Cost:
    """Of one call. The CPU is that of this process and its helpers."""

    ms: float
    cpu_ms: float


async def run(harness: Harness, calls: int, rounds: int) -> None:
    with harness.api() as api_url, patch.dict(os.environ, TOOLRELAY_SECRET_STORE_KEY=harness.api_key):
        harness.write_catalog([read_function(api_url) | {"name": name} | keys for name, keys in FUNCTIONS.items()])
        headers = {"Authorization": f"Bearer {harness.api_key}"}
        async with Client.embedded(harness.functions) as relay, aiohttp.ClientSession(api_url, headers=headers) as web:
            readers = {name: partial(_through_toolrelay, relay, name) for name in FUNCTIONS}
            readers[PEER] = partial(_through_aiohttp, web)
            costs = await interleave({name: partial(_measure, read) for name, read in readers.items()}, rounds)
    title = f"A body of {len(listing(PRODUCTS)) / 1e6:.1f} MB, one call at a time, medians of {rounds}"
    rows = ((name, f"{cost.ms:.1f}", f"{cost.cpu_ms:.1f}") for name, cost in costs.items())
    print_rows(title, ("reader", "ms a call", "CPU ms a call"), rows)
    for name in FUNCTIONS:
        what = f"times the CPU of {PEER} ({name}), in {costs[name].ms / costs[PEER].ms:.2f} times its time"
        goal_at_most(1.3, costs[name].cpu_ms / costs[PEER].cpu_ms, what)


async def _measure(read: Callable[[], Awaitable[None]]) -> Cost:
    await read()
    helpers = [child for child in psutil.Process().children() if "results.helper" in " ".join(child.cmdline())]

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), time.process_time() + sum(sum(each.cpu_times()[:2]) for each in helpers)

    gc.freeze()  # Or the peer's objects would set the collector searching all that the benchmark has loaded.
    started = clocks()
    try:
        for _ in range(CALLS):
            await read()
    finally:
        gc.unfreeze()
    return Cost(*(1000 * (now - start) / CALLS for now, start in zip(clocks(), started, strict=True)))


async def _through_toolrelay(relay: Client, name: str) -> None:
    result = await relay.call(name, CALL.arguments)
    first_product = listing(PRODUCTS)[:200].partition(b"},")[0].decode()
    if first_product not in result.content or not 0.9 < len(result.content.encode()) / MAX_RESULT_BYTES <= 1:
        raise ToolrelayError(
            f"The result of {name} is wrong, so the figures would mean nothing: {result.content[:500]}"
        )


async def _through_aiohttp(web: aiohttp.ClientSession) -> None:
    async with web.get(CALL.target, raise_for_status=True) as response:
        orjson.loads(await response.read())
