"""toolrelay alone, as each thing that it handles grows tenfold. Its cost should grow no faster."""

import secrets
from dataclasses import replace
from functools import partial

from bench.contenders import TOOLRELAY
from bench.harness import DEFAULT_SETUP, READ_SETUP, Harness, Setup
from bench.meter import Measurement
from bench.report import goal_at_most, print_rows
from bench.workload import Reads, Workload, catalog

Case = tuple[Workload, Setup]


def cases(calls: int, times: int) -> dict[str, Case]:
    """Each thing at so many times its usual size."""
    keys = {f"SECRET_KEY_{number}": secrets.token_urlsafe(30) for number in range(100 * times)}
    # Turns of 80 would otherwise open 20,000 connections.
    few_messages = replace(READ_SETUP, settings={"CONCURRENCY": 16})
    return {
        f"arguments of {1.3 * times:g} kB, echoed": (Workload(calls, scale=10 * times), DEFAULT_SETUP),
        f"a response of {5 * times} kB": (Reads(calls, scale=50 * times), READ_SETUP),
        f"a turn of {8 * times} reads": (Reads(2 * calls, turn=8 * times, min_warm_up=256 * times), few_messages),
        f"a catalog of {100 * times:,} functions": (Workload(calls), Setup(partial(catalog, size=100 * times))),
        f"{100 * times:,} secrets": (Workload(calls), Setup(settings=keys)),
    }


async def run(harness: Harness, calls: int, rounds: int) -> None:
    usual, larger = (cases(max(calls // 10, 1000), times) for times in (1, 10))
    pairs = list(zip(usual, larger, strict=True))
    ordered = {label: (usual | larger)[label] for pair in pairs for label in pair}
    figures = await harness.drain_interleaved({label: (TOOLRELAY, *case) for label, case in ordered.items()}, rounds)
    costs = {label: _costs(figures[label], workload) for label, (workload, _) in ordered.items()}

    columns = ("size", "CPU µs a message", "ms to start", "peak RSS, MB")
    rows = ((label, *(f"{value:,.0f}" for value in values)) for label, values in costs.items())
    print_rows(f"The usual sizes, and ten times each, medians of {rounds}", columns, rows)
    for small, large in pairs:
        cpu, start, memory = (after / before for before, after in zip(costs[small], costs[large], strict=True))
        what = f"times the cost for {large}: CPU {cpu:.1f}, start {start:.1f}, memory {memory:.1f}"
        goal_at_most(10, max(cpu, start, memory), what)


def _costs(figures: Measurement, workload: Workload) -> tuple[float, float, float]:
    return figures.cpu_us_per_call * workload.turn, figures.seconds_to_first_request * 1000, figures.peak_rss_mb
