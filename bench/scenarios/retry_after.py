"""A backlog of reads to an API that allows 100 a second, and answers the rest with 429 and `Retry-After`."""

import time
from collections import Counter

from bench.harness import Harness
from bench.pressure import DEFAULT_CONCURRENCY, compare_drains, drain_reads
from bench.report import goal_at_least, goal_at_most
from bench.scripted_api import RETRY_AFTER_A_SECOND, Script, ScriptedApi

READS = 1000
RATE = 100


def limited() -> Script:
    requests = Counter[int]()

    async def script(api: ScriptedApi, target: bytes) -> bytes | None:
        second = int(time.perf_counter() - api.arrivals[0])
        requests[second] += 1
        return RETRY_AFTER_A_SECOND if requests[second] > RATE else None

    return script


async def run(harness: Harness, calls: int, rounds: int) -> None:
    title = f"{READS:,} reads to an API that allows {RATE} a second and sends Retry-After"
    drain = await compare_drains(title, lambda contender: drain_reads(harness, READS, limited(), contender), rounds)
    goal_at_least(READS, drain.ok, "ok")
    # A worker's worth of requests can leave before the first 429 comes back. Past those, few means one call in ten.
    goal_at_most(DEFAULT_CONCURRENCY + READS / 10, drain.refused, "requests got a 429")
