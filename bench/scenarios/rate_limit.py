"""A backlog of reads to a function whose `rateLimit` is 100 a second."""

from functools import partial

from bench.harness import Harness
from bench.pressure import compare_drains, drain_reads
from bench.report import goal_at_least, goal_at_most
from bench.scripted_api import healthy

READS = 1000
RATE = 100


async def run(harness: Harness, calls: int, rounds: int) -> None:
    measure = partial(drain_reads, harness, READS, healthy, rateLimit={"requests": RATE})
    drain = await compare_drains(f"{READS:,} reads with a rateLimit of {RATE} a second", measure, rounds)
    goal_at_least(READS, drain.ok, "ok")
    goal_at_most(1.1, drain.seconds / (READS / RATE), f"times the ideal {READS / RATE:g} s")
    goal_at_most(RATE, drain.busiest_second, "requests reached the API in its busiest second")
