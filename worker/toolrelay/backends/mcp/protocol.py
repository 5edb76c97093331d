"""The protocol, as the SDK's `ClientSession` speaks it, over transports that send each message exactly once.

The SDK's own transports cannot say whether a request has left, and its `Client` sends a call again when the server
asks for input or rejects a header. So neither is used.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar, cast

import mcp_types as types
import msgspec
from mcp import ClientSession, MCPError
from mcp.shared.dispatcher import CallOptions, Dispatcher
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.function import Function
from toolrelay.functions.values import Values

T = TypeVar("T")

ID_PREFIX = "toolrelay-"
NOT_MCP = "The MCP server got the request, but its answer does not follow the protocol."

_CLIENT = types.Implementation(name="toolrelay", version=version("toolrelay"))
_REPLIES = {"ping": {}, "elicitation/create": {"action": "decline"}}
_DECLINED = {"code": types.METHOD_NOT_FOUND, "message": "This client declines a server's own requests."}

_ids = itertools.count(1)


class Outgoing(NamedTuple):
    """A message for a server."""

    body: bytes
    headers: Mapping[str, str] = {}
    id: str | None = None
    """Only a request has one, and gets an answer."""


class Incoming(msgspec.Struct, omit_defaults=True):
    """A server's message. The members of a result are not parsed yet."""

    id: str | int | None = None
    method: str | None = None
    result: dict[str, msgspec.Raw] | None = None
    error: dict[str, Any] | None = None

    @property
    def is_request(self) -> bool:
        return self.method is not None and self.id is not None

    @property
    def is_answer(self) -> bool:
        return self.result is not None or self.error is not None


class Refused(Exception):
    """A server's refusal of a request, at the level of its transport."""


Send = Callable[[Outgoing], Awaitable[Incoming | None]]
Greeting = types.InitializeResult | types.DiscoverResult
"""What a server said of itself, which settles the protocol's version."""

_decoder = msgspec.json.Decoder(Incoming)


class Client:
    """One caller's side of a session. It is the SDK session's dispatcher, and so runs in the caller's own task."""

    def __init__(self, send: Send, greeting: Greeting | None = None) -> None:
        self._send = send
        self._session = ClientSession(
            dispatcher=cast("Dispatcher[Any]", self), client_info=_CLIENT, validate_tool_results=False
        )
        if greeting:
            self._session.adopt(greeting)
        # These two pass the SDK's models by, which would change their numbers.
        self._arguments: Values | None = None
        self.structured_content: bytes | None = None
        self._argument_headers: dict[str, str] = {}

    async def greet(self, *, new_protocol_first: bool) -> Greeting:
        """Raises what the transport does, or `CallFailed`."""
        ways: list[Callable[[], Awaitable[Greeting]]] = [self._session.initialize, self._session.discover]
        first, second = reversed(ways) if new_protocol_first else ways
        try:
            return await _checked(first())
        except (MCPError, Refused):
            pass
        except CallFailed as failure:
            if failure.outcome is not Outcome.BAD_RESPONSE:
                raise
        try:
            return await _checked(second())
        except MCPError as error:
            raise CallFailed(Outcome.BAD_RESPONSE, f"It answered with the error {error.code}.") from None

    async def call_tool(self, function: Function, arguments: Values, traceparent: str | None) -> types.Result:
        """Raises `MCPError` for a server's error."""
        self._arguments = arguments
        if self._session.discover_result:
            self._argument_headers = mcp_param_headers(function.compiled(_mirrored_arguments), arguments)
        meta = cast("types.RequestParamsMeta", {"traceparent": traceparent}) if traceparent else None
        return await _checked(self._session.call_tool(function.target.spec.tool, meta=meta, allow_input_required=True))

    async def list_tools(self, cursor: str | None) -> tuple[str, types.ListToolsResult]:
        """The server's name, and one page. Raises `MCPError` for a server's error."""
        page = None if cursor is None else types.PaginatedRequestParams(cursor=cursor)
        server = self._session.server_info
        return server.name if server else "", await _checked(self._session.list_tools(params=page))

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions
    ) -> dict[str, Any]:
        id = f"{ID_PREFIX}{next(_ids)}"
        params = {**(params or {}), **({} if self._arguments is None else {"arguments": self._arguments})}
        request = Outgoing(
            _encode(id=id, method=method, params=params), opts.get("headers", {}) | self._argument_headers, id
        )
        answer = await (self._send_probe(request, opts["timeout"]) if "timeout" in opts else self._send(request))
        assert answer
        if answer.result is None:
            raise MCPError.from_error_data(types.ErrorData.model_validate(answer.error))
        if (structured := bytes(answer.result.pop("structuredContent", b"null"))) != b"null":
            self.structured_content = structured
            answer.result.setdefault("content", msgspec.Raw(b"[]"))
        return {key: exactjson.loads(bytes(raw), from_an_api=True) for key, raw in answer.result.items()}

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions) -> None:
        await self._send(Outgoing(_encode(method=method, params=params or {}), opts.get("headers", {})))

    async def _send_probe(self, request: Outgoing, seconds: float) -> Incoming | None:
        """An old server may never answer a method that it does not know."""
        try:
            async with asyncio.timeout(seconds):
                return await self._send(request)
        except TimeoutError:
            raise MCPError(types.REQUEST_TIMEOUT, "No answer") from None


def read_message(data: bytes) -> Incoming | None:
    """None if it is no JSON-RPC message."""
    try:
        message = _decoder.decode(data)
    except (ValueError, RecursionError):
        return None
    return message if message.method or message.is_answer else None


def reply_to(request: Incoming) -> Outgoing:
    """Answers a ping, and declines whatever else a server asks."""
    result = _REPLIES.get(request.method or "")
    return Outgoing(_encode(id=request.id, **({"error": _DECLINED} if result is None else {"result": result})))


def cancellation_of(request: Outgoing) -> Outgoing:
    return Outgoing(_encode(method="notifications/cancelled", params={"requestId": request.id}))


def not_ready(cause: str) -> CallFailed:
    return CallFailed(Outcome.UNREACHABLE, f"This call was not sent: the MCP server is not ready. {cause}")


def _encode(**members: Any) -> bytes:
    return exactjson.dumps({"jsonrpc": "2.0", **members})


async def _checked(step: Awaitable[T]) -> T:
    """The SDK's own words for a bad answer quote it, and so are not passed on."""
    try:
        return await step
    except (ValueError, RuntimeError):
        raise CallFailed(Outcome.BAD_RESPONSE, NOT_MCP) from None


def _mirrored_arguments(function: Function) -> dict[tuple[str, ...], str]:
    """Those that the newest protocol also sends as headers."""
    return x_mcp_header_map({"properties": {each.name: each.more_schema for each in function.spec.parameters}})
