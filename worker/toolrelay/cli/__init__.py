"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from toolrelay.cli import (
    admin,
    call,
    chat,
    check,
    connect,
    console,
    dead,
    draft,
    import_mcp,
    importers,
    keys,
    mcp,
    run,
    switch,
    tools,
)
from toolrelay.cli.terminal import plain
from toolrelay.core.errors import ToolrelayError

app = typer.Typer(
    help="The tool-call worker for AI agents: calls in from RabbitMQ, HTTP requests out, results back.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(run.run, run.dev, run.demo, console.console),
    *(check.check, switch.enable, switch.disable),
    call.call,
    *(connect.connect, keys.keygen, keys.rekey),
):
    app.command()(command)
for module in (tools, draft, chat, mcp, admin):
    app.add_typer(module.app)
importers.app.command("mcp")(import_mcp.import_mcp)
app.add_typer(importers.app, name="import")
app.add_typer(dead.app, name="dead")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"toolrelay {version('toolrelay')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Imports make many objects and no garbage. Searching them costs a short command a quarter of its time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: PTH123, SIM115 (None if it was closed)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # JSON is UTF-8 under any locale.
    try:
        app(prog_name="toolrelay")
    except ToolrelayError as error:
        sys.exit(plain(str(error)))
