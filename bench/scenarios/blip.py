"""An API answers 503 for one second, in the midst of a backlog of reads."""

import time
from functools import partial

from bench.harness import Harness
from bench.pressure import compare_drains, drain_reads
from bench.report import goal_at_least
from bench.scripted_api import UNAVAILABLE, ScriptedApi

READS = 5000
REQUESTS_BEFORE_BLIP = 500
BLIP_SECONDS = 1


async def blip(api: ScriptedApi, target: bytes) -> bytes | None:
    has_begun = len(api.arrivals) > REQUESTS_BEFORE_BLIP
    is_down = has_begun and time.perf_counter() < api.arrivals[REQUESTS_BEFORE_BLIP] + BLIP_SECONDS
    return UNAVAILABLE if is_down else None


async def run(harness: Harness, calls: int, rounds: int) -> None:
    title = f"{BLIP_SECONDS} s of 503s under a backlog of {READS:,} reads"
    drain = await compare_drains(title, partial(drain_reads, harness, READS, blip), rounds)
    goal_at_least(99, 100 * drain.ok / READS, "% ok")
