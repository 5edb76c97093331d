"""The `console` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.options import BROKER, CONSOLE, EXECUTOR, ConsoleAddress, with_settings
from toolrelay.cli.terminal import run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

_EDIT = "Allow changes: editing files, calling functions, and replaying or purging dead messages"


@with_settings(*EXECUTOR, *BROKER, *CONSOLE)
def console(
    settings: "Settings",
    command: typer.Context,
    http: ConsoleAddress = "0",
    edit: Annotated[bool, typer.Option("--edit", help=_EDIT)] = False,
) -> None:
    """Serve a web page that shows calls and functions: of this process, or of the workers with --amqp-url."""
    from toolrelay.catalog.modules import require_modules
    from toolrelay.console.process import open_site, run_console

    given = command.params
    if given["queue"] and not given["amqp_url"]:
        raise ToolrelayError("--queue needs --amqp-url. Without both, the console runs its functions in this process.")
    has_broker = bool(given["amqp_url"])
    has_functions = not has_broker or not settings.model_fields_set.isdisjoint(("functions", "modules"))
    if has_functions:
        require_modules(settings)
    site = open_site(settings, http)
    run_async(run_console(settings, site, may_edit=edit, has_broker=has_broker, has_functions=has_functions))
