"""10,000 calls to an API that does not answer are queued first, then one to a healthy API."""

import asyncio
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bench.contenders import RETRYING_TASKIQ, RETRYING_TASKIQ_SETUP, TOOLRELAY, Contender
from bench.harness import Harness, Setup
from bench.meter import interleave
from bench.report import goal_at_most, print_rows
from bench.run import Run
from bench.scripted_api import Script, healthy, scripted_api, slow
from bench.workload import Read, read_function

BACKLOG = 10_000
LATER_CALLS = 20
MAX_WAIT = 15
"""Seconds that the healthy call is given. Then the API recovers, and the backlog drains and is verified."""
HUNG = slow(3600)
FAST = "toolrelay, a fast API"
Catalog = Callable[[str], list[dict[str, Any]]]


@dataclass(frozen=True)
class Waits:
    """How long healthy calls waited."""

    first_seconds: float
    """From the backlog's first request."""
    later_median_ms: float = math.inf
    later_max_ms: float = math.inf


def functions(api_url: str, count: int = 1) -> list[dict[str, Any]]:
    return [read_function(api_url) | {"name": f"backlog{number}"} for number in range(count)]


def behind_a_token(api_url: str) -> list[dict[str, Any]]:
    auth = {"type": "oauth2", "tokenUrl": f"{api_url}/token", "clientId": "bench", "clientSecret": "{{apiKey}}"}
    return [function | {"headers": {}, "auth": auth} for function in functions(api_url)]


async def run(harness: Harness, calls: int, rounds: int) -> None:
    hung = {
        "toolrelay, one hung function": partial(measure, harness, HUNG, functions),
        "toolrelay, 200 hung functions": partial(measure, harness, HUNG, partial(functions, count=200)),
        "toolrelay, a hung token endpoint": partial(measure, harness, HUNG, behind_a_token),
    }
    others = {
        FAST: partial(measure, harness, healthy, functions),
        "Taskiq, one hung function": partial(measure, harness, HUNG, functions, RETRYING_TASKIQ),
    }
    print(RETRYING_TASKIQ_SETUP)
    figures = await interleave(hung | others, rounds)
    columns = ("worker and backlog", "the healthy call, s", "later ones: median, ms", "longest, ms")
    title = f"Healthy calls behind {BACKLOG:,} others, medians of {rounds}. After the fast API, the worker is idle"
    print_rows(title, columns, ((label, *_cells(waits)) for label, waits in figures.items()))
    for label in hung:
        waits, fast = figures[label], figures[FAST]
        goal_at_most(2, waits.first_seconds / fast.first_seconds, f"times the drain of fast calls ({label})")
        goal_at_most(50, waits.later_max_ms - fast.later_max_ms, "ms more than when idle, for the slowest later call")


async def measure(harness: Harness, script: Script, catalog: Catalog, contender: Contender = TOOLRELAY) -> Waits:
    async with scripted_api(harness.api_key, script) as api:
        backlog = catalog(api.url)
        async with harness.run(Setup(lambda url: [read_function(url), *backlog]), contender) as run:
            names = [function["name"] for function in backlog]
            reads = (replace(Read.numbered(number), name=names[number % len(names)]) for number in range(BACKLOG))
            await run.queues.fill_with(reads, contender)
            first = asyncio.create_task(run.queues.ask(Read.numbered(BACKLOG), contender))
            run.start_worker()
            await run.until(lambda: bool(api.arrivals), "call the API")
            await asyncio.wait([first], timeout=MAX_WAIT)
            waits = Waits(math.inf)
            if first.done():
                seconds = time.perf_counter() - api.arrivals[0]
                later = [await _ask_later(run, BACKLOG + 1 + number, contender) for number in range(LATER_CALLS)]
                waits = Waits(seconds, statistics.median(later) * 1000, max(later) * 1000)
            api.recovered.set()
            await first
            await run.until_replied(BACKLOG)
    return waits


async def _ask_later(run: Run, number: int, contender: Contender) -> float:
    await asyncio.sleep(0.05)
    return await run.queues.ask(Read.numbered(number), contender)


def _cells(waits: Waits) -> tuple[str, str, str]:
    if math.isinf(waits.first_seconds):
        return f"over {MAX_WAIT}", "", ""
    return f"{waits.first_seconds:.1f}", f"{waits.later_median_ms:.1f}", f"{waits.later_max_ms:.1f}"
