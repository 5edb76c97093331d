"""Turns of 8 reads, against the same reads one a message."""

from bench.contenders import TOOLRELAY
from bench.harness import READ_SETUP, Entry, Harness
from bench.report import goal_at_least, print_table
from bench.workload import Reads

TURN = 8


async def run(harness: Harness, calls: int, rounds: int) -> None:
    entries: dict[str, Entry] = {
        "single reads": (TOOLRELAY, Reads(calls // 2), READ_SETUP),
        f"turns of {TURN}": (TOOLRELAY, Reads(max(calls, 8000), turn=TURN, min_warm_up=2 * 256 * TURN), READ_SETUP),
    }
    figures = await harness.drain_interleaved(entries, rounds)
    print_table(f"A backlog of reads, 256 messages in flight, medians of {rounds}", "messages", figures)
    single, turns = figures.values()
    goal_at_least(1.5, turns.calls_per_second / single.calls_per_second, "times the calls a second of single reads")
