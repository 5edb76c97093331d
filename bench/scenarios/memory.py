"""Backlogs of large responses and of large messages, and the memory of the worker and its helpers meanwhile."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil  # type: ignore[import-untyped, unused-ignore]

from bench.harness import Harness, Setup
from bench.large_api import open_large_api, products_in
from bench.report import goal_at_most, print_rows
from bench.workload import Call, Workload, function

READS = 400
MESSAGES = 256
GOAL_MB = 600
WAYS: dict[str, dict[str, Any]] = {
    "plain": {},
    "chunked": {},
    "gzip": {},
    "error": {},
    "select": {"response": {"select": "{data: {products: products[:1]}}"}},
    "paged": {"pagination": {"type": "link", "items": "products"}},
}


@dataclass(frozen=True)
class LargeRead(Call):
    """A read whose result has to start with the list's first product."""

    def accepts(self, result: Any) -> bool:
        found = result["error"]["body"] if self.name == "error" else result["data"]
        return bool(found["items" if self.name == "paged" else "products"][0]["id"] == 0)


@dataclass(frozen=True)
class Listed(Workload):
    """These calls and no others."""

    calls: Sequence[Call] = ()

    def __len__(self) -> int:
        return len(self.calls)

    def call(self, number: int) -> Call:
        return self.calls[number]


async def run(harness: Harness, calls: int, rounds: int) -> None:
    """Only the plain reads are as many as `READS`. The peak comes in the first seconds, and each read takes long."""
    figures = {}
    async with open_large_api(products_in(9)) as url:
        for way in WAYS:
            reads = READS if way == "plain" else READS // 4
            figures[f"{reads} reads of 9 MiB, {way}"] = await read_large(harness, url, way, reads)
    figures[f"{MESSAGES} messages of 4 MiB"] = await take_large(harness)

    rows = ((label, f"{peak:.0f}", f"{seconds:.0f}") for label, (peak, seconds) in figures.items())
    print_rows("One worker with its helpers, one run", ("backlog", "peak RSS, MB", "seconds"), rows)
    for label, (peak, _) in figures.items():
        goal_at_most(GOAL_MB, peak, f"MB for {label}")


async def read_large(harness: Harness, url: str, way: str, reads: int) -> tuple[float, float]:
    reading = {"name": way, "isActive": True, "method": "GET", "endpoint": f"{url}/{way}", **WAYS[way]}
    return await drain(harness, Setup(lambda _: [reading]), [LargeRead(f"read_{n}", {}, way) for n in range(reads)])


async def take_large(harness: Harness) -> tuple[float, float]:
    arguments = {"shelf": "books", "productName": "x" * (4 * 2**20 - 1024), "price": 1}  # just under the limit
    calls = [Call(f"call_{number}", arguments) for number in range(MESSAGES)]
    return await drain(harness, Setup(lambda url: [function(url)]), calls)


async def drain(harness: Harness, setup: Setup, calls: Sequence[Call]) -> tuple[float, float]:
    """The peak in MB, and the seconds to the last reply."""
    async with harness.run(setup) as run:
        for start in range(0, len(calls), 8):  # A few at a time, or this process would hold them all.
            await run.queues.fill(Listed(0, calls=calls[start : start + 8]))
        worker, started, peak = psutil.Process(run.start_worker().pid), time.monotonic(), 0
        replied = asyncio.create_task(run.until_replied(len(calls)))
        while not (await asyncio.wait([replied], timeout=0.05))[0]:
            with suppress(psutil.Error):  # One of them has just ended.
                peak = max(peak, sum(each.memory_info().rss for each in (worker, *worker.children())))
        await replied
        return peak / 1e6, time.monotonic() - started
