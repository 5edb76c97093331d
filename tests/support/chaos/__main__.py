"""`make chaos`: prints a table, and exits 1 if the promise was broken."""

import asyncio
import logging
import sys
import time
from collections import Counter
from contextlib import ExitStack
from enum import StrEnum
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from tests.support.chaos.checker import check
from tests.support.chaos.run import run, schedule
from toolrelay.cli.terminal import console
from toolrelay.local.process import private_folder
from toolrelay.local.rabbitmq import cluster
from toolrelay.local.valkey import Valkey


class Scenario(StrEnum):
    PLAIN = "plain"
    LEDGER = "ledger"
    CLUSTER = "cluster"


def main(
    seed: Annotated[int, typer.Option(help="Fixes the calls and the order of the faults")] = 1,
    size: Annotated[int, typer.Option(min=1, help="Calls in each scenario")] = 20_000,
    faults: Annotated[int, typer.Option(min=1, help="Faults in each scenario")] = 50,
    scenario: Annotated[list[Scenario] | None, typer.Option(help="May be repeated. Default: all")] = None,
):
    """Strike workers and brokers under load, then compare the API's own record with the replies."""
    logging.getLogger("aiormq").setLevel(logging.CRITICAL)
    planned = schedule(seed, faults)
    kinds = Counter(fault.__name__.replace("_", " ") for fault in planned)
    print(f"Seed {seed}. Faults: {', '.join(f'{kind} ({count})' for kind, count in kinds.most_common())}.")
    columns, breaches = {}, []
    for each in scenario or Scenario:
        print(f"Running {each}…", file=sys.stderr)
        began = time.monotonic()
        history, errors = _play(each, seed=seed, size=size, faults=planned)
        verdict = check(history)
        columns[each] = _figures(verdict) | {"Seconds": f"{time.monotonic() - began:.0f}"}
        breaches += [f"{each}: {breach}" for breach in verdict.breaches() + errors]
    table = Table("", *columns, box=box.MARKDOWN)
    for row in next(iter(columns.values())):
        table.add_row(row, *[column[row] for column in columns.values()])
    console().print(table)
    print("\n".join(breaches) or "The promise held.")
    raise typer.Exit(1 if breaches else 0)


def _play(scenario, **plan):
    with ExitStack() as stack:
        nodes = stack.enter_context(cluster(3 if scenario is Scenario.CLUSTER else 1))
        ledger = {"LEDGER_URL": stack.enter_context(Valkey()).url} if scenario is Scenario.LEDGER else {}
        return asyncio.run(run(nodes, stack.enter_context(private_folder("chaos")), **plan, **ledger))


def _figures(verdict):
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
        "Changes at risk at faults": f"{verdict.in_flight_at_faults:,}",
        "Calls answered twice": f"{verdict.answered_twice:,}",
    }


if __name__ == "__main__":
    typer.run(main)
