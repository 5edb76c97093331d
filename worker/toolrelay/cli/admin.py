"""The `status`, `report` and `unpark` commands."""

import sys
from contextlib import aclosing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.dead import stop_as_on_ctrl_c
from toolrelay.cli.options import BROKER, AsJson, with_settings
from toolrelay.cli.terminal import console, counted, plain, print_data, print_json, run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Watch = Annotated[bool, typer.Option("--watch", help="Keep polling until Ctrl-C, through broker restarts")]
Interval = Annotated[float, typer.Option(metavar="SECONDS", help="Between the polls of --watch")]
Logs = Annotated[list[Path] | None, typer.Argument(metavar="[LOG]...", help="Plain or gzip. Default: standard input")]
Slowest = Annotated[int, typer.Option(metavar="N", min=0, help="How many of the slowest calls to show")]


@app.command()
@with_settings(*BROKER)
def status(settings: "Settings", watch: Watch = False, interval: Interval = 2, as_json: AsJson = False) -> None:
    """Show the queues' depths, consumers and dead messages. Exits 1 if a queue is missing or silent."""
    from toolrelay.admin.status import read_status

    if not 0.05 <= interval <= 3600:
        raise ToolrelayError("--interval should be from 0.05 to 3600 seconds.")
    if watch:
        with suppress(KeyboardInterrupt):
            run_async(_watch(settings, interval, as_json))
        return
    found = run_async(read_status(settings))
    if as_json:
        print_json(found.as_json())
    else:
        print(plain(found.as_text()))
    raise typer.Exit(bool(found.missing or found.unavailable))


async def _watch(settings: "Settings", interval: float, as_json: bool) -> None:
    from toolrelay.admin.status import watch_status
    from toolrelay.core import exactjson

    screen = console()
    async with aclosing(watch_status(settings, interval)) as statuses:
        async for found in statuses:
            if as_json:
                print_data(exactjson.text(found.as_json()))
            else:
                screen.clear()  # Only a terminal is cleared. A pipe gets one table after another.
                print(plain(f"{found.time.astimezone():%Y-%m-%d %H:%M:%S}\n{found.as_text()}\n"))
            sys.stdout.flush()


@app.command()
def report(logs: Logs = None, slowest: Slowest = 10, as_json: AsJson = False) -> None:
    """Sum up workers' logs: each function's outcomes and times, and the slowest calls."""
    from toolrelay.admin.log_files import STANDARD_INPUT
    from toolrelay.admin.report import build_report, report_as_text

    if not logs and sys.stdin.isatty():
        raise ToolrelayError("Name a log file, or pipe one in: docker compose logs worker | toolrelay report")
    found = build_report(logs or [STANDARD_INPUT], slowest)
    if as_json:
        print_json(found)
    else:
        print(plain(report_as_text(found)))
    raise typer.Exit(not found["calls"])


@app.command()
@with_settings(*BROKER)
def unpark(settings: "Settings") -> None:
    """Move parked messages back to the call queue, for workers of a release that does not park."""
    from toolrelay.admin.unpark import unpark as move_parked

    stop_as_on_ctrl_c()
    print(f"Moved {counted(run_async(move_parked(settings)), 'message')} to {settings.queue}.")
