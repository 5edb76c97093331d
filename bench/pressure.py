"""What the scenarios under pressure share: a backlog of reads to a scripted API, for toolrelay and for Taskiq."""

import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from bench.contenders import RETRYING_TASKIQ, RETRYING_TASKIQ_SETUP, TOOLRELAY, Contender
from bench.harness import Harness, Setup
from bench.meter import Row, interleave
from bench.report import print_rows
from bench.run import Run
from bench.scripted_api import Script, ScriptedApi, scripted_api
from bench.workload import fallible_reads, function, read_function

DEFAULT_CONCURRENCY = 256


@dataclass(frozen=True)
class Drain:
    """How a backlog of reads ended, and what its API saw."""

    ok: float
    seconds: float
    """From the first request to the last reply."""
    refused: float
    busiest_second: float
    """The most requests within any one second."""


@asynccontextmanager
async def scripted_run(
    harness: Harness,
    script: Script,
    contender: Contender = TOOLRELAY,
    *,
    settings: dict[str, object] | None = None,
    **read_keys: Any,
) -> AsyncIterator[tuple[Run, ScriptedApi]]:
    """A run whose read and write both go to a scripted API. `read_keys` are added to the read's function."""
    async with scripted_api(harness.api_key, script) as api:
        setup = Setup(lambda _: [read_function(api.url) | read_keys, function(api.url)], settings or {})
        async with harness.run(setup, contender) as run:
            yield run, api


async def drain_reads(harness: Harness, reads: int, script: Script, contender: Contender, **read_keys: Any) -> Drain:
    async with scripted_run(harness, script, contender, **read_keys) as (run, api):
        await run.queues.fill_with(fallible_reads(reads), contender)
        run.start_worker()
        await run.until_replied(reads)
        seconds = time.perf_counter() - api.arrivals[0]
    busiest = max(bisect_left(api.arrivals, arrival + 1) - index for index, arrival in enumerate(api.arrivals))
    return Drain(run.queues.verifier.outcomes["ok"], seconds, api.refused, busiest)


async def beside_taskiq(measure: Callable[[Contender], Awaitable[Row]], rounds: int) -> dict[str, Row]:
    print(RETRYING_TASKIQ_SETUP)
    return await interleave({each.name: partial(measure, each) for each in (TOOLRELAY, RETRYING_TASKIQ)}, rounds)


async def compare_drains(title: str, measure: Callable[[Contender], Awaitable[Drain]], rounds: int) -> Drain:
    """Prints both workers' figures, and gives toolrelay's."""
    figures = await beside_taskiq(measure, rounds)
    columns = ("worker", "ok", "seconds", "requests refused", "most requests in a second")
    rows = (
        (name, f"{row.ok:,.0f}", f"{row.seconds:.1f}", f"{row.refused:,.0f}", f"{row.busiest_second:,.0f}")
        for name, row in figures.items()
    )
    print_rows(f"{title}, medians of {rounds}", columns, rows)
    return figures[TOOLRELAY.name]
