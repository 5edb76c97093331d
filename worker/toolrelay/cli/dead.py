"""The `dead list`, `dead replay` and `dead purge` commands."""

import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.options import BROKER, AsJson, with_settings
from toolrelay.cli.terminal import counted, plain, print_json, run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

app = typer.Typer(help="Look at, replay or remove dead messages.", no_args_is_help=True, rich_markup_mode=None)

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Message or correlation ids. Default: all")]


@app.callback()
def stop_as_on_ctrl_c() -> None:
    # Ctrl-C waits for the current batch to be safe. A shell's background job starts with it ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


@app.command("list")
@with_settings(*BROKER)
def list_messages(settings: "Settings", as_json: AsJson = False) -> None:
    """Show each dead message and why it is there. Removes nothing."""
    from toolrelay.admin.dead import list_dead

    messages = run_async(list_dead(settings))
    if as_json:
        print_json(messages)
        return
    for message in messages:
        # A reply's own message id means nothing to the agent that waits for it.
        name = (
            (message["kind"] == "call" and message["message_id"]) or message["correlation_id"] or message["message_id"]
        )
        calls = ", ".join(f"{call['name']} ({call['id']})" for call in message["calls"])
        about = f"for {message['destination']}" if message["kind"] == "reply" else calls
        print(plain(f"{message['kind']:5}  {name or '-'}  {message['outcome']}  {about}".rstrip()))
        print(plain(f"       {': '.join(filter(None, (message['reason'], message['detail'])))}"))
    print(counted(len(messages), "dead message"))


@app.command()
@with_settings(*BROKER)
def replay(
    settings: "Settings",
    ids: Ids = None,
    resend: Annotated[bool, typer.Option("--resend", help="Send writes again, and drop deadlines")] = False,
) -> None:
    """Send calls back to the workers, as redelivered, and replies to their destination."""
    from toolrelay.admin.dead import replay_dead

    replayed, stuck = run_async(replay_dead(settings, ids or (), resend=resend))
    print(f"Replayed {counted(replayed, 'message')}.")
    if stuck:
        raise ToolrelayError(
            f"{counted(stuck, 'message')} stayed: the destination is gone or full. Declare it, or purge."
        )


@app.command()
@with_settings(*BROKER)
def purge(
    settings: "Settings", ids: Ids = None, yes: Annotated[bool, typer.Option("--yes", help="Do not ask")] = False
) -> None:
    """Remove dead messages for good."""
    from toolrelay.admin.dead import purge_dead

    if not (yes or ids) and sys.stdin.isatty():
        typer.confirm(f"Remove every message in {settings.queue}.dead for good?", abort=True)
    print(f"Removed {counted(run_async(purge_dead(settings, ids or ())), 'message')}.")
