"""Prints figures as Markdown, ready for the docs."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from bench.meter import Latency, Measurement


def print_rows(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(columns[0], *(Column(name, justify="right") for name in columns[1:]), box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    print(f"\n{title}")
    Console(width=120).print(table)


def print_table(title: str, heading: str, rows: Mapping[str, Measurement]) -> None:
    def cells(row: Measurement) -> list[str]:
        values = (row.calls_per_second, row.cpu_us_per_call, row.broker_cpu_us_per_call, row.peak_rss_mb)
        return [f"{value:,.0f}" for value in values]

    columns = (heading, "calls/s", "CPU µs a call", "broker's CPU µs a call", "peak RSS, MB")
    print_rows(title, columns, ((label, *cells(row)) for label, row in rows.items()))


def print_latencies(title: str, heading: str, rows: Mapping[str, Latency]) -> None:
    cells = ((label, f"{row.p50_ms:.1f}", f"{row.p99_ms:.1f}", f"{row.max_ms:.1f}") for label, row in rows.items())
    print_rows(title, (heading, "p50, ms", "p99, ms", "longest, ms"), cells)


def print_outcomes(title: str, outcomes: Mapping[str, int]) -> None:
    print_rows(title, ("outcome", "calls"), ((outcome, f"{number:,}") for outcome, number in outcomes.items()))


def goal_at_least(goal: float, found: float, what: str) -> None:
    _print_goal(f"{found:,.2f} {what}", f"at least {goal:,.4g}", found >= goal)


def goal_at_most(goal: float, found: float, what: str) -> None:
    _print_goal(f"{found:,.2f} {what}", f"at most {goal:,.4g}", found <= goal)


def _print_goal(found: str, goal: str, is_met: bool) -> None:
    print(f"- {'met' if is_met else 'MISSED'}: {found} (goal: {goal})", flush=True)
