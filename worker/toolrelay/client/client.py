"""The asynchronous client."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from decimal import Decimal
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from toolrelay.client import sdk
from toolrelay.client.forks import ProcessBound
from toolrelay.client.options import ActorTable, ConnectionOptions, Names, Options, make_envelope, read_names
from toolrelay.client.replies import failed_reply
from toolrelay.client.results import Definitions, Reply, Result, warn_and_unwrap
from toolrelay.client.route import ClientRoute
from toolrelay.core import exactjson
from toolrelay.core.calls import Envelope
from toolrelay.core.connections import ConnectionRequest
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.format_names import FORMAT_NAMES, FormatName
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.settings import Settings, load_settings
from toolrelay.formats import InvalidMessage, Turn, read_turn
from toolrelay.formats.base import sdk_values
from toolrelay.formats.listing import Listing, ListingRequest, Search
from toolrelay.results.truncation import error_result

if TYPE_CHECKING:
    from toolrelay.execution.executor import Executor

CALL_ID = "call"
"""The same for every `call`, so that an approval's digest fits the second attempt."""
LIST_TOOLS_TIMEOUT = 30
_CONNECTION_TIMEOUT = 30
ALREADY_OPEN = "This client is open already. Open it once, and share it."

FilePath = str | PathLike[str]


class Client(ProcessBound):
    """A client that runs a model's tool calls on workers. It serves any number of tasks of its event loop.

    What is not given here comes from the `TOOLRELAY_*` variables. `only` takes names, globs and `tag:x`,
    and a `!` before one leaves it out.
    """

    def __init__(
        self,
        amqp_url: str | None = None,
        *,
        queue: str | None = None,
        only: Names | None = None,
        ca_file: FilePath | None = None,
    ) -> None:
        from toolrelay.client.broker import BrokerRoute  # Each route loads libraries that the other does not need.

        settings = load_settings(amqp_url=amqp_url, queue=queue, ca_file=ca_file)
        self._set_up(partial(BrokerRoute, settings), settings, only)

    @classmethod
    def embedded(
        cls, functions: FilePath | None = None, *, only: Names | None = None, reload: bool = True, **settings: Any
    ) -> Self:
        """A client that runs the calls in this process, with no broker. It takes a worker's settings."""
        from toolrelay.client.embedded import EmbeddedRoute

        if unknown := settings.keys() - Settings.model_fields:
            raise TypeError(f"Unknown setting '{min(unknown)}'. The settings are {', '.join(Settings.model_fields)}.")
        loaded = load_settings(functions=functions, **settings)
        client = cls.__new__(cls)
        client._set_up(partial(EmbeddedRoute, loaded, reload), loaded, only)
        return client

    def _set_up(self, make_route: Callable[[], ClientRoute], settings: Settings, only: Names | None) -> None:
        self._make_route = make_route
        self._queue = settings.queue
        self._only = read_names(only)
        self._bind_to_process()

    def _reset(self) -> None:
        self._route = self._make_route()
        self._resources = AsyncExitStack()
        self._loop: asyncio.AbstractEventLoop | None = None

    async def open(self) -> Self:
        self._bind_to_process()
        if self._loop:
            raise ToolrelayError(ALREADY_OPEN)
        await self._resources.enter_async_context(self._route.opened())
        self._loop = asyncio.get_running_loop()
        return self

    async def close(self) -> None:
        """Calls under way in this process finish first. Those that wait for a worker end as `outcome_unknown`."""
        self._bind_to_process()
        self._loop = None
        await self._resources.aclose()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def tools(
        self,
        format: FormatName,
        *,
        strict: bool = False,
        search: Search = False,
        only: Names | None = None,
        timeout: float = LIST_TOOLS_TIMEOUT,
    ) -> list[Any]:
        """The list that the provider's `tools` field takes. Each note on it is a `ToolrelayWarning`.

        `search` gives `find_tools` and `call_tool` in place of the catalog, or with "native" the provider's own search.
        """
        return warn_and_unwrap(await self.definitions(format, strict=strict, search=search, only=only, timeout=timeout))

    async def definitions(
        self,
        format: FormatName,
        *,
        strict: bool = False,
        search: Search = False,
        only: Names | None = None,
        timeout: float = LIST_TOOLS_TIMEOUT,
    ) -> Definitions:
        """As `tools`, with the notes as a list."""
        if format not in FORMAT_NAMES:
            raise ToolrelayError(f"There is no format '{format}'. The formats are {', '.join(FORMAT_NAMES)}.")
        if not isinstance(search, bool) and search != "native":
            raise ToolrelayError("search should be True, False or 'native'.")
        listed = await self.listing(ListingRequest(format, bool(strict), search), only=only, timeout=timeout)
        return Definitions(sdk_values(listed.json or b"[]"), listed.notes)

    async def listing(
        self, request: ListingRequest, known_revision: str | None = None, *, only: Names | None = None, timeout: float
    ) -> Listing:
        """As `definitions`, for a server that polls: the JSON comes only if its revision is not the known one."""
        return await self._route.list_tools(request, known_revision, self._envelope({"timeout": timeout, "only": only}))

    async def run(self, message: object, **options: Unpack[Options]) -> Any:
        """Runs what the model returned. A turn gives a list to add to the messages, and one call gives one dict."""
        return (await self.answer(message, **options)).messages

    async def answer(self, message: object, **options: Unpack[Options]) -> Reply:
        """As `run`, with each call's `Result` beside the messages."""
        envelope = self._envelope(options)
        try:
            body = sdk.to_json(message, "The message")
            turn = read_turn(body)
        except InvalidMessage as error:
            raise ToolrelayError(f"Nothing was sent. {error}") from None
        return await self._send(body, turn, envelope)

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        id: str = CALL_ID,
        **options: Unpack[Options],
    ) -> Result:
        """Calls one function, with a dict of arguments or their JSON text."""
        envelope = self._envelope(options)
        try:
            body = sdk.to_json({"id": id, "name": name, "arguments": arguments}, "The call")
            turn = read_turn(body)
        except InvalidMessage as error:
            refusal = error_result(CallFailed(Outcome.INVALID_MESSAGE, f"This call was not sent. {error}"))
            return Result(id, name, arguments, refusal.outcome, refusal.content)
        return (await self._send(body, turn, envelope)).results[0]

    async def dry_run(
        self, name: str, arguments: Mapping[str, Any] | str | None = None, **options: Unpack[Options]
    ) -> dict[str, Any]:
        """The request that `call` would send, redacted. Only on an embedded client, and its secrets need not be set.

        Raises `ToolrelayError` if the call would be refused.
        """
        envelope, executor = self._envelope(options), self.executor
        from toolrelay.execution.dry_runs import dry_run

        try:
            turn = read_turn(sdk.to_json({"id": CALL_ID, "name": name, "arguments": arguments}, "The call"))
            shown = dry_run(executor, turn.calls[0], envelope)
        except (InvalidMessage, CallFailed) as refusal:
            raise ToolrelayError(str(refusal)) from None
        return cast(dict[str, Any], json.loads(exactjson.text(shown), parse_float=_float_if_exact))

    @property
    def executor(self) -> "Executor":
        """What runs the calls of an open embedded client. For toolrelay's own commands."""
        executor: Executor | None = getattr(self._route, "executor", None)
        if executor is None:
            raise ToolrelayError("This needs the functions in this process. Use Client.embedded, and open it.")
        return executor

    async def cancel(self, message_id: str, *, actor: ActorTable | None = None) -> None:
        """Ends the unstarted calls and the reads of the message with this id and actor. A write under way finishes.

        Whoever awaits the message gets its results, with `cancelled` for those calls.
        """
        if not message_id:
            raise ToolrelayError("cancel needs the message_id that the message was sent with.")
        await self._route.cancel(message_id, self._envelope({"message_id": message_id, "actor": actor}))

    async def connect_url(
        self, api: str, *, actor: ActorTable, redirect_uri: str, **options: Unpack[ConnectionOptions]
    ) -> str:
        """The provider's page, where the actor agrees to connect their account. It works once, for 10 minutes."""
        body = {"api": api, "redirect_uri": redirect_uri}
        return (await self._change_connection(ConnectionRequest.CONNECT_URL, body, actor, options))["url"]

    async def finish_connection(self, url: str, *, actor: ActorTable, **options: Unpack[ConnectionOptions]) -> str:
        """Takes the URL that the same actor came back to, and gives the name of the API that is now connected."""
        return (await self._change_connection(ConnectionRequest.FINISH, {"url": str(url)}, actor, options))["api"]

    async def save_connection(
        self, api: str, tokens: Mapping[str, Any], *, actor: ActorTable, **options: Unpack[ConnectionOptions]
    ) -> None:
        """Hands over a token endpoint's answer. From then on, nobody else may use its refresh token."""
        if isinstance(tokens, Mapping):  # The rest, such as an ID token, has no business on the broker.
            tokens = {key: tokens.get(key) for key in ("access_token", "refresh_token", "expires_in")}
        await self._change_connection(ConnectionRequest.SAVE, {"api": api, "tokens": tokens}, actor, options)

    async def disconnect(self, api: str, *, actor: ActorTable, **options: Unpack[ConnectionOptions]) -> None:
        """Forgets the actor's connection, if there is one. Once this returns, no worker signs a request with it."""
        await self._change_connection(ConnectionRequest.DISCONNECT, {"api": api}, actor, options)

    async def _change_connection(
        self, request: ConnectionRequest, body: dict[str, Any], actor: ActorTable, options: ConnectionOptions
    ) -> dict[str, str]:
        timeout = options.get("timeout") or _CONNECTION_TIMEOUT
        envelope = self._envelope(cast(Options, {**options, "actor": actor, "timeout": timeout}))
        try:
            return await self._route.change_connection(request, sdk.to_json(body, "The request"), envelope)
        except InvalidMessage as error:
            raise ToolrelayError(f"Nothing was sent. {error}") from None

    async def _send(self, body: bytes, turn: Turn, envelope: Envelope) -> Reply:
        if not turn.calls:
            return Reply([], [])
        try:
            return await self._route.answer(body, turn, envelope)
        except CallFailed as failure:
            return failed_reply(turn, failure)

    def _envelope(self, options: Options) -> Envelope:
        if self._loop is None:
            raise ToolrelayError("This client is not open. Use it inside `async with`, or call `open` first.")
        if self._loop is not asyncio.get_running_loop():
            raise ToolrelayError("This client was opened on another event loop. Open one here, or use SyncClient.")
        return make_envelope(options, self._queue, self._only)


def _float_if_exact(digits: str) -> float | Decimal:
    return float(digits) if Decimal(str(float(digits))) == Decimal(digits) else Decimal(digits)
