"""The `connect` command."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.clients import make_client, read_actor_flag, read_pairs
from toolrelay.cli.options import BROKER, EXECUTOR, Actor, Context, with_settings
from toolrelay.cli.terminal import plain, run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay import Client
    from toolrelay.core.settings import Settings

_LOOPBACK = "127.0.0.1"
_PORT = "The port of the redirect URI, http://127.0.0.1:PORT/callback. Default: a free one"


@with_settings(*EXECUTOR, *BROKER)
def connect(
    settings: "Settings",
    command: typer.Context,
    api: Annotated[str, typer.Argument(metavar="API", help="The API's name")],
    port: Annotated[int, typer.Option("--port", metavar="PORT", min=0, max=65535, help=_PORT, show_default=False)] = 0,
    actor: Actor = None,
    context: Context = None,
) -> None:
    """Connect a user's account at an API, through a browser on this machine."""
    client = make_client(settings, command, None, reload=False)
    run_async(_connect(client, api, port, read_actor_flag(actor), read_pairs("--context", context)))
    print(plain(f"{api} is connected."))


async def _connect(client: "Client", api: str, port: int, actor: dict[str, str], context: dict[str, str]) -> None:
    import asyncio

    from aiohttp import web
    from yarl import URL

    from toolrelay.core.connections import STATE_LIFETIME

    state: str | None = None
    errors: asyncio.Queue[ToolrelayError | None] = asyncio.Queue()

    async def come_back(request: web.BaseRequest) -> web.Response:
        if request.path != "/callback" or not state or request.query.get("state") != state:
            return web.Response(status=404, text="This is not the address that toolrelay waits for.")
        try:
            await client.finish_connection(request.raw_path, actor=actor, context=context)
        except ToolrelayError as error:
            errors.put_nowait(error)
            return web.Response(status=400, text=str(error))
        errors.put_nowait(None)
        return web.Response(text=f"{api} is connected. You can close this page.")

    runner = web.ServerRunner(web.Server(come_back, access_log=None))
    async with client:
        await runner.setup()
        try:
            await web.TCPSite(runner, _LOOPBACK, port).start()
            redirect_uri = f"http://{_LOOPBACK}:{runner.addresses[0][1]}/callback"
            url = await client.connect_url(api, actor=actor, redirect_uri=redirect_uri, context=context)
            state = URL(url).query["state"]
            print("Open this address in a browser, and agree:", file=sys.stderr)
            print(url, flush=True)
            if error := await asyncio.wait_for(errors.get(), STATE_LIFETIME):
                raise error
        except TimeoutError:
            raise ToolrelayError("Nobody came back within 10 minutes. Run the command again.") from None
        except OSError as refusal:
            raise ToolrelayError(f"Port {port} cannot be used: {refusal.strerror}. Pick another --port.") from None
        finally:
            await runner.cleanup()
