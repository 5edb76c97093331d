"""Runs the scenarios that the command line names, or the usual ones."""

import gc
import os
import platform
import resource
import sys
import time
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from bench.harness import Harness
from bench.scenarios import OPT_IN_SCENARIOS, SCENARIOS
from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import private_folder
from toolrelay.local.rabbitmq import RabbitMQ

OPEN_FILES = 10_000
CHOICES = f"Any of {', '.join(SCENARIOS)}. Default: all but {', '.join(OPT_IN_SCENARIOS)}."


def main(
    scenarios: Annotated[list[str] | None, typer.Argument(help=CHOICES)] = None,
    calls: Annotated[
        int, typer.Option(min=1000, help="Timed calls in the backlog. Other runs scale with it.")
    ] = 10_000,
    rounds: Annotated[int, typer.Option(min=1, help="Runs of each worker. Figures are their medians.")] = 3,
    chart: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the backlog's result in this SVG.")] = None,
) -> None:
    """Measure toolrelay's worker, alone and beside its peers. Exits 1 on a wrong reply, not on a missed goal."""
    names = scenarios or [name for name in SCENARIOS if name not in OPT_IN_SCENARIOS]
    if unknown := set(names) - SCENARIOS.keys():
        raise typer.BadParameter(f"There is no scenario {min(unknown)!r}. Choose from {', '.join(SCENARIOS)}.")
    if chart and not ("backlog" in names and chart.parent.is_dir()):
        raise typer.BadParameter("--chart needs the scenario backlog, and a folder that exists.")
    raise_open_file_limit()
    try:
        with RabbitMQ() as broker, private_folder("bench") as folder:
            print(describe_machine(broker))
            failed = [name for name in names if not run_scenario(name, Harness(broker, folder, chart), calls, rounds)]
    except ToolrelayError as error:
        sys.exit(str(error))
    if failed:
        sys.exit(f"These scenarios failed: {', '.join(failed)}.")


def run_scenario(name: str, harness: Harness, calls: int, rounds: int) -> bool:
    print(f"\n## {name}", flush=True)
    gc.collect()
    gc.freeze()  # Else the collector stalls this process, which would count against the worker.
    started = time.monotonic()
    try:
        uvloop.run(SCENARIOS[name](harness, calls, rounds))
    except ToolrelayError as error:
        print(error, file=sys.stderr)
        return False
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


def raise_open_file_limit() -> None:
    """The API and the peers inherit the limit, which is often too low for 2,000 calls in flight."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def describe_machine(broker: RabbitMQ) -> str:
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return f"{system}, Python {platform.python_version()}, RabbitMQ {broker.ctl('version').strip()}"


if __name__ == "__main__":
    typer.run(main)
