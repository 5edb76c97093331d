"""From a command's flags to a client, and to the options of its calls."""

from typing import TYPE_CHECKING

import typer

from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay import Client
    from toolrelay.client.options import Options
    from toolrelay.core.settings import Settings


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


def make_client(
    settings: "Settings", command: typer.Context, only: list[str] | None, *, reload: bool = True
) -> "Client":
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
