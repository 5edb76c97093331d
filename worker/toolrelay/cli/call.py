"""The `call` command, and what it shares with the other commands that run calls."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.options import BROKER, EXECUTOR, Actor, Context, FunctionName, Only, with_settings
from toolrelay.cli.terminal import plain, print_data, print_json, run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay import Client, Result
    from toolrelay.client.options import Options
    from toolrelay.core.settings import Settings


@with_settings(*EXECUTOR, *BROKER)
def call(
    settings: "Settings",
    command: typer.Context,
    name: FunctionName,
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="The arguments; - reads standard input")] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the request, redacted, and send nothing")] = False,
    approve: Annotated[bool, typer.Option("--approve", help="Approve the call without being asked")] = False,
    only: Only = None,
    context: Context = None,
    actor: Actor = None,
) -> None:
    """Make one call and print its result: in this process, or through workers with --amqp-url. Exits 1 unless ok."""
    from toolrelay.client.results import refused
    from toolrelay.core.outcomes import DECLINED

    text = sys.stdin.read().removeprefix("\ufeff") if arguments == "-" else arguments
    options = call_options(settings, command, context, actor)
    if dry_run:
        from toolrelay.catalog.modules import require_modules

        require_modules(settings)
        raise typer.Exit(not run_async(_show_request(settings, name, text, only, options)))
    client = make_client(for_a_developer(settings), command, only, reload=False)
    result = run_async(_call(client, name, text, options))
    if result.approval and (approve or sys.stdin.isatty()):
        if approve or typer.confirm(plain(f"{name} {text} needs approval. Send it?"), err=True):
            result = run_async(_call(client, name, text, options | {"approved": result.approval}))
        else:
            result = refused(result, DECLINED)
    print_data(result.content)
    raise typer.Exit(not result.ok)


def goes_through_workers(command: typer.Context) -> bool:
    """The flag decides. The variable is often set for a worker, and would send a trial of local files elsewhere."""
    if command.params["queue"] and not command.params["amqp_url"]:
        raise ToolrelayError("--queue needs --amqp-url. Without both, the calls run in this process.")
    if command.params.get("modules") and command.params["amqp_url"]:
        raise ToolrelayError("--module runs its functions in this process. With --amqp-url, give it to the workers.")
    return bool(command.params["amqp_url"])


def for_a_developer(settings: "Settings") -> "Settings":
    """Whoever tries their own code on a terminal needs to read what it raised."""
    is_stated = "log_exceptions" in settings.model_fields_set
    return settings if is_stated else settings.model_copy(update={"log_exceptions": True})


def make_client(settings: "Settings", command: typer.Context, only: str | None, *, reload: bool = True) -> "Client":
    """For a command with the flags of `EXECUTOR` and `BROKER`. Calls are logged only if a level was asked for."""
    from toolrelay import Client

    if goes_through_workers(command):
        return Client(settings.amqp_url, queue=settings.queue, only=only, ca_file=settings.ca_file)
    from toolrelay.catalog.modules import require_modules

    require_modules(settings)
    given = {"log_level": "Release"} | settings.model_dump(exclude_unset=True)
    return Client.embedded(only=only, reload=reload, **given)


def call_options(
    settings: "Settings", command: typer.Context, context: list[str] | None, actor: list[str] | None
) -> "Options":
    """In process the function's own timeout decides. Through workers, --timeout is the wait for a reply."""
    from toolrelay.core.calls import MAX_TURN_SECONDS

    wait = settings.timeout if command.params["timeout"] else None
    timeout = wait if goes_through_workers(command) else MAX_TURN_SECONDS
    return {"context": read_pairs("--context", context), "actor": read_actor_flag(actor), "timeout": timeout}


def read_actor_flag(pairs: list[str] | None) -> dict[str, str]:
    """Checked now, so that a server does not start only to refuse each call."""
    from toolrelay.client.options import read_actor_option

    actor = read_pairs("--actor", pairs)
    read_actor_option(actor, "--actor")
    return actor


def read_pairs(flag: str, pairs: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in pairs or ()):
        raise ToolrelayError(f"{flag} takes KEY=VALUE, as in {flag} tenant=acme.")
    return dict(pair.split("=", 1) for pair in pairs or ())


async def _call(client: "Client", name: str, arguments: str, options: "Options") -> "Result":
    with redirect_stdout(sys.stderr):  # What a Python function prints is no part of its result.
        async with client:
            return await client.call(name, arguments, **options)


async def _show_request(settings: "Settings", name: str, arguments: str, only: str | None, options: "Options") -> bool:
    """False if the call is refused, and so has no request."""
    from toolrelay.client.options import make_envelope, read_names
    from toolrelay.core.calls import Call
    from toolrelay.core.outcomes import CallFailed
    from toolrelay.execution.dry_runs import dry_run
    from toolrelay.execution.runtime import open_executor
    from toolrelay.results.truncation import error_result

    envelope = make_envelope(options, settings.queue, read_names(only))
    async with open_executor(settings) as executor:
        try:
            print_json(dry_run(executor, Call(None, name, arguments), envelope))
        except CallFailed as refusal:
            print_data(error_result(refusal).content)
            return False
    return True
