"""What the adapters share: listing the tools, and running a call with its context, actor and approval."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypedDict, TypeVar, Unpack, cast, overload

from toolrelay.client.client import CALL_ID, Client
from toolrelay.client.options import ActorTable, Names, read_names, read_own_search
from toolrelay.client.results import Result, refused
from toolrelay.client.sync import SyncClient
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.format_names import FormatName
from toolrelay.core.outcomes import DECLINED

Tool = TypeVar("Tool")
T = TypeVar("T")
Arguments = Mapping[str, Any] | str
PerRun: TypeAlias = T | Callable[[Any], T]
"""A value, or a function that gives it for the framework's run."""


class AdapterOptions(TypedDict, total=False):
    """The keyword options of an adapter. Callbacks get the framework's own object for the run, such as its config."""

    context: PerRun[Mapping[str, Any]]
    actor: PerRun[ActorTable]
    only: PerRun[Names]
    """Narrows the client's `only`. A function of the run limits the calls, but not the list of tools."""
    approver: PerRun[str]
    approve: Callable[[Result, Any], bool | Awaitable[bool]]
    """Asks a person. Without it, the model is told that the call was not sent."""
    timeout: float
    search: bool
    """Gives `find_tools` and `call_tool` in place of the catalog."""


@dataclass(frozen=True)
class ToolInvoker:
    """The link from a framework's tool to a client: it runs a call with its context, and asks for approval."""

    relay: Client | SyncClient
    context: PerRun[Mapping[str, Any]] | None = None
    actor: PerRun[ActorTable] | None = None
    only: PerRun[Names] | None = None
    approver: PerRun[str] | None = None
    approve: Callable[[Result, Any], bool | Awaitable[bool]] | None = None
    timeout: float | None = None

    async def call(self, name: str, arguments: Arguments, call_id: str | None, run: object) -> Result:
        options = self._options(call_id, run)
        result = await self._send(name, arguments, options)
        if not (result.approval and self.approve):
            return result
        decision = self.approve(result.unwrapped(), run)
        if _is_yes(await decision if inspect.isawaitable(decision) else decision):
            return await self._send(name, arguments, options | self._approval(result, run))
        return refused(result, DECLINED)

    def call_blocking(self, name: str, arguments: Arguments, call_id: str | None, run: object) -> Result:
        if isinstance(self.relay, Client):
            raise ToolrelayError("These tools come from a Client, so await the agent. Or make them from a SyncClient.")
        options = self._options(call_id, run)
        result = self.relay.call(name, arguments, **options)
        if not (result.approval and self.approve):
            return result
        if _is_yes(self.approve(result.unwrapped(), run)):
            return self.relay.call(name, arguments, **options | self._approval(result, run))
        return refused(result, DECLINED)

    def _options(self, call_id: str | None, run: object) -> dict[str, Any]:
        return {
            "id": call_id or CALL_ID,
            "context": _for_run(self.context, run),
            "actor": _for_run(self.actor, run),
            "only": read_names(_for_run(self.only, run)),
            "timeout": self.timeout,
        }

    def _approval(self, result: Result, run: object) -> dict[str, Any]:
        """Made after the yes, since only then may it be known who gave it."""
        return {"approved": result.approval, "approver": _for_run(self.approver, run)}

    async def _send(self, name: str, arguments: Arguments, options: dict[str, Any]) -> Result:
        if isinstance(self.relay, Client):
            return await self.relay.call(name, arguments, **options)
        return await asyncio.to_thread(self.relay.call, name, arguments, **options)


@dataclass(frozen=True)
class Adapter(Generic[Tool]):
    """A function from a client to a framework's tools. With a `Client`, await its result."""

    make_tool: Callable[[dict[str, Any], ToolInvoker], Tool]
    format: FormatName = "plain"
    strict: bool = False

    @overload
    def __call__(self, relay: Client, **options: Unpack[AdapterOptions]) -> Coroutine[Any, Any, list[Tool]]: ...
    @overload
    def __call__(self, relay: SyncClient, **options: Unpack[AdapterOptions]) -> list[Tool]: ...
    def __call__(self, relay: Client | SyncClient, **options: Unpack[AdapterOptions]) -> Any:
        given = options.get("only")
        if (only := None if callable(given) else read_names(given)) is not None:
            options["only"] = only  # An iterator can be read only once.
        search = read_own_search(options.pop("search", False))
        invoker = ToolInvoker(relay, **cast(dict[str, Any], options))
        listing: dict[str, Any] = {"strict": self.strict, "only": only, "search": search}
        if isinstance(relay, SyncClient):
            return [self.make_tool(each, invoker) for each in relay.tools(self.format, **listing)]
        return self._await_tools(relay, invoker, listing)

    async def _await_tools(self, relay: Client, invoker: ToolInvoker, listing: dict[str, Any]) -> list[Tool]:
        return [self.make_tool(each, invoker) for each in await relay.tools(self.format, **listing)]


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as missing:
        message = f"This adapter needs {missing.name}. Install it with: pip install 'toolrelay[{extra}]'"
        raise ModuleNotFoundError(message, name=missing.name) from None


def _for_run(option: Any, run: object) -> Any:
    return option(run) if callable(option) else option


def _is_yes(decision: object) -> bool:
    """A typed "no", or a coroutine that nobody awaited, is truthy and must not approve."""
    if not isinstance(decision, bool):
        raise ToolrelayError(
            f"approve should give True or False, not {type(decision).__name__}. The call was not sent."
        )
    return decision
