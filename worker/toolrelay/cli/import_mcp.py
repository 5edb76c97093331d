"""The `import mcp` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.clients import read_actor_flag, read_pairs
from toolrelay.cli.importers import Activate, Out, Overwrite, Prefix, show_import
from toolrelay.cli.options import STORE, Actor, Context, with_settings
from toolrelay.cli.terminal import counted, run_async

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

_SERVER = "The server's URL, or the command that starts it: in quotes, or last, after --"
_HEADER = "A header: NAME takes its value from a secret. May be repeated"
_ENV = "A variable of the command: NAME takes its value from a secret. May be repeated"


@with_settings("secrets_dir", "timeout", "proxy", "ca_file", *STORE)
def import_mcp(
    settings: "Settings",
    server: Annotated[list[str], typer.Argument(metavar="URL|COMMAND", help=_SERVER)],
    out: Out,
    bearer: Annotated[bool, typer.Option("--bearer", help="Send a token, from a secret")] = False,
    header: Annotated[list[str] | None, typer.Option("--header", metavar="NAME[:VALUE]", help=_HEADER)] = None,
    env: Annotated[list[str] | None, typer.Option("--env", metavar="NAME[=VALUE]", help=_ENV)] = None,
    prefix: Prefix = None,
    activate: Activate = False,
    overwrite: Overwrite = False,
    context: Context = None,
    actor: Actor = None,
) -> None:
    """Write a function for each tool of an MCP server. Its credentials are written to no file."""
    from toolrelay.core.actors import read_actor
    from toolrelay.core.calls import Envelope
    from toolrelay.importers.mcp.address import ServerAddress
    from toolrelay.importers.mcp.source import import_server
    from toolrelay.importers.output_folder import OutputFolder

    folder, address = OutputFolder(out, activate=activate, overwrite=overwrite), ServerAddress(server, prefix)
    for each in [*(["Authorization: Bearer"] if bearer else []), *(header or [])]:
        address.add_header(each)
    for each in env or ():
        address.add_variable(each)
    envelope = Envelope(context=read_pairs("--context", context), actor=read_actor(read_actor_flag(actor)))
    summary, total = run_async(import_server(address, folder, envelope, settings))
    show_import(summary, settings, counted(total, "tool"))
    if not (address.origin or settings.allow_commands):
        print("\nA worker starts this server only with TOOLRELAY_ALLOW_COMMANDS=true, or --allow-commands.")
