"""The `mcp` command."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.clients import call_options, make_client
from toolrelay.cli.options import BROKER, EXECUTOR, Actor, Context, Only, Search, with_settings
from toolrelay.cli.terminal import run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

_HTTP = "Serve streamable HTTP at /mcp. Any host but loopback needs TOOLRELAY_MCP_TOKEN"


@app.command()
@with_settings(*EXECUTOR, *BROKER)
def mcp(
    settings: "Settings",
    command: typer.Context,
    http: Annotated[str | None, typer.Option("--http", metavar="[HOST:]PORT", help=_HTTP)] = None,
    only: Only = None,
    search: Search = False,
    context: Context = None,
    actor: Actor = None,
) -> None:
    """Serve the functions to MCP clients. Calls run in this process, or through workers with --amqp-url."""
    from toolrelay.mcp.address import TOKEN_VARIABLE, read_address

    address = None if http is None else read_address(http, os.environ.get(TOKEN_VARIABLE, ""))
    options = call_options(settings, command, context, actor)
    if not find_spec("mcp_types"):  # Only the SDK's version 2 brings it.
        raise ToolrelayError("This command needs the MCP SDK. Install it with: pip install 'toolrelay[mcp]'")
    from toolrelay.mcp.process import run_process

    run_async(run_process(make_client(settings, command, only), options, address, search=search))
