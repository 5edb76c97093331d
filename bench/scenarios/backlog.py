"""One worker drains a backlog of single calls: toolrelay beside two frameworks, a bare loop and Go."""

from bench.chart import bar_chart
from bench.contenders import BARE_LOOP, FASTSTREAM, TASKIQ, TOOLRELAY
from bench.go import PACKAGES, build_go_peer
from bench.harness import DEFAULT_SETUP, Harness, Setup
from bench.report import goal_at_least, print_table
from bench.workload import Workload


async def run(harness: Harness, calls: int, rounds: int) -> None:
    speeds = await compare(harness, calls, rounds, DEFAULT_SETUP, "a classic queue")
    if harness.chart:
        title = "Calls a second, as one worker drains a backlog"
        harness.chart.write_text(bar_chart(title, speeds, highlighted=TOOLRELAY.name), encoding="utf-8")


async def compare(harness: Harness, calls: int, rounds: int, setup: Setup, replies: str) -> dict[str, float]:
    """Prints the figures, and gives each worker's calls a second."""
    contenders = [TOOLRELAY, FASTSTREAM, TASKIQ, BARE_LOOP]
    if go := build_go_peer(harness.folder):
        contenders.append(go)
    else:
        print(f"Go is skipped: it needs Debian's {PACKAGES}.")
    figures = await harness.drain_interleaved(
        {each.name: (each, Workload(calls), setup) for each in contenders}, rounds
    )
    title = f"A backlog of {calls:,} calls, 256 in flight, replies to {replies}, medians of {rounds}"
    print_table(title, "worker", figures)

    speeds = {name: row.calls_per_second for name, row in figures.items()}
    faster_framework = max(FASTSTREAM.name, TASKIQ.name, key=lambda name: speeds[name])
    goals = {faster_framework: 5, BARE_LOOP.name: 2} | ({go.name: 0.6} if go else {})
    for name, goal in goals.items():
        cpu = figures[TOOLRELAY.name].cpu_us_per_call / figures[name].cpu_us_per_call
        what = f"times the calls a second of {name}, at {cpu:.2f} times its CPU a call"
        goal_at_least(goal, speeds[TOOLRELAY.name] / speeds[name], what)
    return speeds
