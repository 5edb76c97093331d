"""Asks a server for all its tools, reaching it as a worker would."""

import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from toolrelay.backends.base import Invocation
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.catalog.apis import check_entries
from toolrelay.core.calls import Envelope
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.send_state import SendState
from toolrelay.core.settings import Settings
from toolrelay.core.text import shorten
from toolrelay.credentials.secrets import SecretStore
from toolrelay.functions.preparation import Prepared, Preparer
from toolrelay.importers.builder import RawSpec
from toolrelay.stores.opening import make_store

if TYPE_CHECKING:
    from mcp_types import Tool

    from toolrelay.backends.mcp.servers import Servers

_MAX_PAGES, _MAX_TOOLS = 1000, 10_000
_REACHING_KEYS = ("mcp", "headers", "auth", "tls", "allowHosts", "parameters")


class ServerListing(NamedTuple):
    """What a server says of itself."""

    server_name: str
    tools: "list[Tool]"


class _Unlimited:
    """The pacer of requests that no limit counts."""

    is_admitted = True

    async def wait(self) -> None:
        pass

    def request_ended(self, failure: CallFailed | None = None, retry_after: float | None = None) -> bool:
        return False


async def list_tools(
    api: RawSpec, typed_secrets: Mapping[str, str], envelope: Envelope, settings: Settings
) -> ServerListing:
    """All or nothing, since a tool that is missing counts as removed. Raises `ToolrelayError`."""
    try:
        prepared = _prepare(api, typed_secrets, envelope, settings)
        from toolrelay.backends.mcp.servers import Servers  # Only now is the SDK known to be there.

        async with AsyncExitStack() as stack:
            if store := make_store(settings, may_fall_back=True):
                stack.push_async_callback(store.close)
            stack.push_async_callback((http := HttpBackend(settings, store)).close)
            stack.push_async_callback((servers := Servers(http)).close)
            return await _all_pages(servers, prepared, envelope, settings.timeout)
    except TimeoutError:
        raise ToolrelayError("The server did not list its tools in time. Raise --timeout.") from None
    except CallFailed as failure:
        cause = failure.message.replace("This call was not sent: the", "The")
        body = shorten(str(failure.details.get("body", "")), 300)
        is_refused = failure.details.get("status") in (401, 403)
        hint = "Sign in with --bearer, --header or the API's file." if is_refused else ""
        raise ToolrelayError(" ".join(filter(None, ("The tools could not be listed.", cause, body, hint)))) from None


def _prepare(api: RawSpec, typed_secrets: Mapping[str, str], envelope: Envelope, settings: Settings) -> Prepared:
    keys = {"api": api.get("api", "server")} | {key: api[key] for key in _REACHING_KEYS if key in api}
    [entry] = check_entries([keys | {"functions": [{"name": "list", "tool": "list", "readOnly": True}]}])
    secrets = SecretStore(settings.secrets_dir).current
    secrets = replace(secrets, values={**secrets.values, **typed_secrets})
    if causes := entry.errors or (entry.function and entry.function.unset(secrets.values)):
        raise ToolrelayError("\n  ".join(["The server cannot be asked for its tools:", *causes]))
    assert entry.function
    prepared = Preparer(entry.function).prepare({}, secrets, envelope.context, envelope.actor)
    prepared.redactor.per_call += tuple(typed_secrets.values())
    return prepared


async def _all_pages(servers: "Servers", prepared: Prepared, envelope: Envelope, timeout: float) -> ServerListing:
    tools: dict[str, Tool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        send_state = SendState.detached(time.monotonic() + timeout)
        invocation = Invocation(prepared, send_state, _Unlimited(), None, envelope, None)
        name, page = await servers.list_tools(invocation, cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not page.next_cursor:
            return ServerListing(name, list(tools.values()))
        if page.next_cursor == cursor or len(tools) > _MAX_TOOLS:
            break
        cursor = page.next_cursor
    raise ToolrelayError("The server's list of tools does not end, so nothing was imported. Fix its paging.")
