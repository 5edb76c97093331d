"""The blocking client."""

from collections.abc import Mapping
from typing import Any, Self, Unpack

from toolrelay.client.client import CALL_ID, LIST_TOOLS_TIMEOUT, Client, FilePath
from toolrelay.client.loop_thread import LoopThread
from toolrelay.client.options import ActorTable, ConnectionOptions, Names, Options
from toolrelay.client.results import Definitions, Reply, Result, warn_and_unwrap
from toolrelay.core.format_names import FormatName
from toolrelay.formats.listing import Search


class SyncClient:
    """`Client` without `await`. Any number of threads may share one."""

    def __init__(
        self,
        amqp_url: str | None = None,
        *,
        queue: str | None = None,
        only: Names | None = None,
        ca_file: FilePath | None = None,
    ) -> None:
        self._set_up(Client(amqp_url, queue=queue, only=only, ca_file=ca_file))

    @classmethod
    def embedded(
        cls, functions: FilePath | None = None, *, only: Names | None = None, reload: bool = True, **settings: Any
    ) -> Self:
        """A client that runs the calls in this process, with no broker. It takes a worker's settings."""
        client = cls.__new__(cls)
        client._set_up(Client.embedded(functions, only=only, reload=reload, **settings))
        return client

    def _set_up(self, client: Client) -> None:
        self._client = client
        self._thread = LoopThread(client)

    def open(self) -> Self:
        self._thread.start()
        return self

    def close(self) -> None:
        """Calls under way in this process finish first. Those that wait for a worker end as `outcome_unknown`."""
        self._thread.stop()

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def tools(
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
        return warn_and_unwrap(self.definitions(format, strict=strict, search=search, only=only, timeout=timeout))

    def definitions(
        self,
        format: FormatName,
        *,
        strict: bool = False,
        search: Search = False,
        only: Names | None = None,
        timeout: float = LIST_TOOLS_TIMEOUT,
    ) -> Definitions:
        """As `tools`, with the notes as a list."""
        return self._thread.run(
            self._client.definitions(format, strict=strict, search=search, only=only, timeout=timeout)
        )

    def run(self, message: object, **options: Unpack[Options]) -> Any:
        """Runs what the model returned. A turn gives a list to add to the messages, and one call gives one dict."""
        return self.answer(message, **options).messages

    def answer(self, message: object, **options: Unpack[Options]) -> Reply:
        """As `run`, with each call's `Result` beside the messages."""
        return self._thread.run(self._client.answer(message, **options))

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        id: str = CALL_ID,
        **options: Unpack[Options],
    ) -> Result:
        """Calls one function, with a dict of arguments or their JSON text."""
        return self._thread.run(self._client.call(name, arguments, id=id, **options))

    def dry_run(
        self, name: str, arguments: Mapping[str, Any] | str | None = None, **options: Unpack[Options]
    ) -> dict[str, Any]:
        """The request that `call` would send, redacted. Only on an embedded client, and its secrets need not be set."""
        return self._thread.run(self._client.dry_run(name, arguments, **options))

    def cancel(self, message_id: str, *, actor: ActorTable | None = None) -> None:
        """Ends the unstarted calls and the reads of the message with this id and actor. A write under way finishes."""
        self._thread.run(self._client.cancel(message_id, actor=actor))

    def connect_url(
        self, api: str, *, actor: ActorTable, redirect_uri: str, **options: Unpack[ConnectionOptions]
    ) -> str:
        """The provider's page, where the actor agrees to connect their account. It works once, for 10 minutes."""
        return self._thread.run(self._client.connect_url(api, actor=actor, redirect_uri=redirect_uri, **options))

    def finish_connection(self, url: str, *, actor: ActorTable, **options: Unpack[ConnectionOptions]) -> str:
        """Takes the URL that the same actor came back to, and gives the name of the API that is now connected."""
        return self._thread.run(self._client.finish_connection(url, actor=actor, **options))

    def save_connection(
        self, api: str, tokens: Mapping[str, Any], *, actor: ActorTable, **options: Unpack[ConnectionOptions]
    ) -> None:
        """Hands over a token endpoint's answer. From then on, nobody else may use its refresh token."""
        self._thread.run(self._client.save_connection(api, tokens, actor=actor, **options))

    def disconnect(self, api: str, *, actor: ActorTable, **options: Unpack[ConnectionOptions]) -> None:
        """Forgets the actor's connection, if there is one. Once this returns, no worker signs a request with it."""
        self._thread.run(self._client.disconnect(api, actor=actor, **options))
