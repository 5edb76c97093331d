"""What toolrelay says to a server. The SDK's session settles the version and lists tools, and its models read answers.

The SDK's own transports cannot say whether a request has left, and its `Client` sends a call again when the server
asks for input or rejects a header. So neither is used.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar, cast

import mcp_types as types
from mcp import ClientSession, MCPError
from mcp.shared import inbound
from mcp.shared.dispatcher import CallOptions, Dispatcher

from toolrelay.backends.mcp import messages
from toolrelay.backends.mcp.messages import NOT_MCP, Incoming, Refused, Send
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.function import Function
from toolrelay.functions.values import Values

T = TypeVar("T")

_CLIENT = types.Implementation(name="toolrelay", version=version("toolrelay"))
_CALL = "tools/call"


class Handshake(NamedTuple):
    """What was settled with a server before its first call."""

    result: types.InitializeResult | types.DiscoverResult
    version: str
    meta: dict[str, Any]
    """What the stateless protocol wants in each request. Empty for the older ones."""


class ToolAnswer(NamedTuple):
    """A server's answer to a call."""

    result: types.CallToolResult | types.InputRequiredResult
    structured: bytes | None
    """Its structured content, as it was sent."""


Step = Callable[[Send, Handshake], Awaitable[T]]
"""Something to ask of a server. It raises `CallFailed`, `MCPError` for the server's error, or what `Send` does."""


class _Dispatcher:
    """The SDK session's way to a server. It runs in its caller's task."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.session = ClientSession(dispatcher=cast("Dispatcher[Any]", self), client_info=_CLIENT)
        self.last_meta: dict[str, Any] = {}

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions
    ) -> dict[str, Any]:
        self.last_meta = (params or {}).get("_meta", {})
        try:
            async with asyncio.timeout(opts.get("timeout")):  # An old server may never answer a new method.
                return _members(await self._send(messages.request(method, params or {}, opts.get("headers", {}))))
        except TimeoutError:
            if "timeout" in opts:
                raise MCPError(types.REQUEST_TIMEOUT, "No answer") from None
            raise

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions) -> None:
        await self._send(messages.notification(method, params or {}, opts.get("headers", {})))


async def negotiate(send: Send, *, new_protocol_first: bool) -> Handshake:
    """Raises `CallFailed`, or what `send` does."""
    dispatcher = _Dispatcher(send)
    session = dispatcher.session
    ways: list[Callable[[], Awaitable[Any]]] = [session.initialize, session.discover]
    first, second = reversed(ways) if new_protocol_first else ways
    try:
        result = await _checked(first())
    except (MCPError, Refused, CallFailed) as error:
        if isinstance(error, CallFailed) and error.outcome is not Outcome.BAD_RESPONSE:
            raise
        try:
            result = await _checked(second())
        except MCPError as refusal:
            raise CallFailed(Outcome.BAD_RESPONSE, f"It answered with the error {refusal.code}.") from None
    return Handshake(result, session.protocol_version or "", dispatcher.last_meta if session.discover_result else {})


async def list_tools(cursor: str | None, send: Send, handshake: Handshake) -> tuple[str, types.ListToolsResult]:
    """The server's name, and one page."""
    session = _Dispatcher(send).session
    session.adopt(handshake.result)
    page = await _checked(session.list_tools(params=types.PaginatedRequestParams(cursor=cursor)))
    return session.server_info.name if session.server_info else "", page


async def call_tool(
    function: Function, arguments: Values, traceparent: str | None, send: Send, handshake: Handshake
) -> ToolAnswer:
    """The arguments and the structured content pass the SDK's models by, which would change their numbers."""
    params = {"name": function.target.spec.tool, "arguments": arguments}
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: handshake.version}
    if meta := handshake.meta | {"traceparent": traceparent} if traceparent else handshake.meta:
        params["_meta"] = meta
    if handshake.meta and function.target.http:
        headers[inbound.MCP_METHOD_HEADER] = _CALL
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params["name"])
        headers |= inbound.mcp_param_headers(function.compiled(_mirrored_arguments), arguments)
    answer = await send(messages.request(_CALL, params, headers))
    structured = bytes(answer.result.pop("structuredContent", b"null")) if answer and answer.result else b"null"
    try:
        members = _members(answer)
        if members.get("resultType") == "input_required":
            return ToolAnswer(types.InputRequiredResult.model_validate(members), None)
        if structured == b"null":
            return ToolAnswer(types.CallToolResult.model_validate(members), None)
        return ToolAnswer(types.CallToolResult.model_validate({"content": []} | members), structured)
    except ValueError:
        raise CallFailed(Outcome.BAD_RESPONSE, NOT_MCP) from None


def _members(answer: Incoming | None) -> dict[str, Any]:
    assert answer
    if answer.result is None:
        raise MCPError.from_error_data(types.ErrorData.model_validate(answer.error))
    return {key: exactjson.loads(bytes(raw), from_an_api=True) for key, raw in answer.result.items()}


async def _checked(step: Awaitable[T]) -> T:
    """The SDK's own words for a bad answer quote it, and so are not passed on."""
    try:
        return await step
    except (ValueError, RuntimeError):
        raise CallFailed(Outcome.BAD_RESPONSE, NOT_MCP) from None


def _mirrored_arguments(function: Function) -> dict[tuple[str, ...], str]:
    """Those that the stateless protocol also sends as headers."""
    schemas = {each.name: each.more_schema for each in function.spec.parameters}
    return inbound.x_mcp_header_map({"properties": schemas})
