"""The MCP methods that toolrelay answers, on either transport and in every protocol revision."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import InitializationOptions, NotificationOptions, Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.server.subscriptions import SUBSCRIPTION_ID_META_KEY, ListenHandler
from opentelemetry.context import attach, detach
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.mcp.approval import Approvals
from toolrelay.mcp.calls import CallRunner, ToolCall, as_error, as_result
from toolrelay.mcp.direct import STARTED_CALL
from toolrelay.mcp.shutdown import Shutdown
from toolrelay.mcp.tools import LIST_METHOD, ToolList
from toolrelay.telemetry import tracing

CallResponse = types.CallToolResult | types.InputRequiredResult


class ToolServer(Server):
    """The MCP server, which lists the functions as tools, calls them and announces their changes."""

    def __init__(self, calls: CallRunner, tools: ToolList, shutdown: Shutdown) -> None:
        super().__init__(
            "toolrelay",
            version=version("toolrelay"),
            get_tool_input_schema=tools.schema_with_headers,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=self._notify_listener,
        )
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._notify_session)
        self.middleware.clear()  # The SDK's spans record the text of exceptions, which toolrelay's own never do.
        self.middleware.append(self._with_tools)
        self._calls = calls
        self._tools = tools
        self._shutdown = shutdown
        self._approvals = Approvals(calls, tools, shutdown)
        self._listen = ListenHandler(tools.changes)

    def create_initialization_options(self, *_args: Any, **_keys: Any) -> InitializationOptions:
        """The SDK's HTTP sessions call this with no way to pass options."""
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def _list_tools(self, _context: ServerRequestContext, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[])  # `_with_tools` adds them.

    async def _with_tools(self, ctx: ServerRequestContext, call_next: CallNext) -> HandlerResult:
        """Fills a listing once the SDK has shaped it, or it would copy every schema four times for each request."""
        result = await call_next(ctx)
        if ctx.method == LIST_METHOD and isinstance(result, dict):
            return result | {"tools": await self._tools.as_sent(result, ctx.protocol_version)}
        return result

    async def _call_tool(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> CallResponse:
        try:
            with _client_trace_context(params):
                return await self._answer(context, params)
        except CallFailed as failure:
            return as_error(failure)

    async def _answer(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> CallResponse:
        call = ToolCall(params.name, await _exact_arguments(context))
        if params.request_state is not None:
            running = self._approvals.resume(call, params.request_state, params.input_responses)
            return as_result(await self._calls.result_of(running))
        started = getattr(context.request, "scope", {}).get(STARTED_CALL)
        result = await self._calls.result_of(started or self._calls.start(call))
        if result.approval:
            asked = await self._approvals.ask(context, call, result)
            return (
                asked if isinstance(asked, types.InputRequiredResult) else as_result(await self._calls.result_of(asked))
            )
        return as_result(result)

    async def _notify_listener(
        self, context: ServerRequestContext, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        with self._shutdown.cancel_scope():
            return await self._listen(context, params)
        return types.SubscriptionsListenResult(_meta={SUBSCRIPTION_ID_META_KEY: context.request_id})

    async def _notify_session(self, context: ServerRequestContext, _params: object) -> None:
        """Runs as long as the session does."""
        changed = asyncio.Event()
        unsubscribe = self._tools.changes.subscribe(lambda _change: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()


@contextmanager
def _client_trace_context(params: types.CallToolRequestParams) -> Iterator[None]:
    parent = (params.meta or {}).get("traceparent") if tracing.is_on() else None
    token = None
    if isinstance(parent, str):
        token = attach(TraceContextTextMapPropagator().extract({"traceparent": parent}))
    try:
        yield
    finally:
        if token:
            detach(token)


async def _exact_arguments(context: ServerRequestContext[Any, Any]) -> dict[str, Any]:
    """Reads the request's bytes again: the SDK rounds fractions to doubles, and lets the last repeated key win."""
    request: Any = context.request
    try:
        message = exactjson.loads(request if isinstance(request, bytes) else await request.body())
    except ValueError as error:
        cause = f"The request is not valid JSON: {exactjson.explain(error)}."
        raise CallFailed(Outcome.INVALID_ARGUMENTS, cause) from None
    return message["params"].get("arguments") or {}
