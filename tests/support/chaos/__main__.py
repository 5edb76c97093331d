"""`make chaos`: prints a table, and exits 1 if the promise was broken."""

import asyncio
import logging
import sys
import time
from collections import Counter
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from tests.support.chaos import connections
from tests.support.chaos.checker import check
from tests.support.chaos.history import Moment
from tests.support.chaos.releases import Unavailable, first_release
from tests.support.chaos.run import CONCURRENCY, run, schedule
from toolrelay.cli.terminal import console
from toolrelay.local.process import private_folder
from toolrelay.local.rabbitmq import cluster
from toolrelay.local.valkey import Valkey


class Scenario(StrEnum):
    PLAIN = "plain"
    LEDGER = "ledger"
    CLUSTER = "cluster"
    MIXED = "mixed"
    """One worker is of the first release."""
    CONNECTIONS = "connections"
    """It has a load, faults and a table of its own."""


def main(
    seed: Annotated[int, typer.Option(help="Fixes the calls and the order of the faults")] = 1,
    size: Annotated[int, typer.Option(min=1, help="Calls in each scenario")] = 20_000,
    faults: Annotated[int, typer.Option(min=1, help="Faults in each scenario")] = 36,
    scenario: Annotated[list[Scenario] | None, typer.Option(help="May be repeated. Default: all but mixed")] = None,
    concurrency: Annotated[int, typer.Option(min=4, help="Of each worker. Raise --size with it")] = CONCURRENCY,
    release_path: Annotated[
        Path | None, typer.Option(help="For mixed: the first release's Python path. Default: from git's history")
    ] = None,
):
    """Strike workers and brokers under load, then compare the API's own record with the replies."""
    logging.getLogger("aiormq").setLevel(logging.CRITICAL)
    planned = schedule(seed, faults)
    kinds = Counter(fault.__name__.replace("_", " ") for fault in planned)
    if scenario != [Scenario.CONNECTIONS]:
        print(f"Seed {seed}. Faults: {', '.join(f'{kind} ({count})' for kind, count in kinds.most_common())}.")
    columns, breaches = {}, []
    connection_figures = {}
    for each in scenario or [each for each in Scenario if each is not Scenario.MIXED]:
        print(f"Running {each}…", file=sys.stderr)
        if each is Scenario.CONNECTIONS:
            connection_figures, found = _play_connections(seed)
            breaches += [f"{each}: {breach}" for breach in found]
            continue
        began = time.monotonic()
        try:
            history, errors = _play(each, release_path, seed=seed, size=size, faults=planned, CONCURRENCY=concurrency)
        except Unavailable as reason:
            print(f"Skipped {each}. {reason}")
            continue
        verdict = check(history)
        columns[each] = _figures(verdict, history) | {"Seconds": f"{time.monotonic() - began:.0f}"}
        breaches += [f"{each}: {breach}" for breach in verdict.breaches() + errors]
    if not (columns or connection_figures):
        return
    if columns:
        _print_table(columns)
    if connection_figures:
        _print_table({Scenario.CONNECTIONS: {row: f"{count:,}" for row, count in connection_figures.items()}})
    print("\n".join(breaches) or "The promise held.")
    raise typer.Exit(1 if breaches else 0)


def _print_table(columns):
    table = Table("", *columns, box=box.MARKDOWN)
    for row in next(iter(columns.values())):
        table.add_row(row, *[column[row] for column in columns.values()])
    console().print(table)


def _play_connections(seed):
    with private_folder("chaos") as folder, cluster(1) as [broker], Valkey() as store:
        return asyncio.run(connections.run(broker, store.url, folder, faults=connections.schedule(store), seed=seed))


def _play(scenario, release_path, **plan):
    with ExitStack() as stack:
        folder = stack.enter_context(private_folder("chaos"))
        if scenario is Scenario.MIXED:
            plan["first_release"] = first_release(stack.enter_context(private_folder("release")), release_path)
        nodes = stack.enter_context(cluster(3 if scenario is Scenario.CLUSTER else 1))
        ledger = {"LEDGER_URL": stack.enter_context(Valkey()).url} if scenario is Scenario.LEDGER else {}
        return asyncio.run(run(nodes, folder, **plan, **ledger))


def _figures(verdict, history):
    moments = Counter(fault.moment for fault in history.faults)
    return {
        "Calls": f"{verdict.calls:,}",
        "Confirmed or answered": f"{verdict.owed:,}",
        "Lost": str(len(verdict.lost)),
        "Writes sent twice": str(len(verdict.sent_twice)),
        "Untrue outcomes": str(len(verdict.untrue)),
        "Wrong final states": str(len(verdict.wrong_state)),
        "Reads not ok": str(len(verdict.reads_not_ok)),
        "Writes ok": f"{verdict.writes_ok:.1%}",
        "outcome_unknown": f"{verdict.unknown:,}",
        "  with no fault to excuse it": str(len(verdict.unexcused)),
        "Writes started after it": str(len(verdict.started_late)),
        "  apart: broker crash or pause": str(len(verdict.excused_late)),
        "cancelled": f"{verdict.outcomes['cancelled']:,}",
        "rate_limited": f"{verdict.outcomes['rate_limited']:,}",
        "expired": f"{verdict.outcomes['expired']:,}",
        "Refused, then run on redelivery": str(len(verdict.run_after_refusal)),
        "Times parked": f"{history.parked:,}",
        "Faults while parking": str(moments[Moment.PARKING]),
        "Faults while taking back": str(moments[Moment.TAKING_BACK]),
        "Dead as parking_unconfirmed": str(verdict.parking_unconfirmed),
        "Calls run by the first release": f"{len(history.first_release_calls or ()):,}",
        "Calls answered twice": f"{verdict.answered_twice:,}",
    }


if __name__ == "__main__":
    typer.run(main)
