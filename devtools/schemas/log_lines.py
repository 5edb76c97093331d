"""The models of a worker's log lines. A later version may add keys to a line, so none is closed."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from toolrelay.core.outcomes import Outcome


class Event(BaseModel):
    """The keys of every log line."""

    level: Literal["info", "warning", "error"]
    timestamp: datetime
    """In UTC."""
    worker: str
    """Its host's name and its process id."""
    note: str | None = None
    """What the worker does about it, in words."""


class CallEvent(Event):
    """The keys of every line about a call."""

    tool_call_id: str | None
    message_id: str | None
    function: str
    """The name that the model gave, if the catalog has no such function."""
    traceparent: str | None = None
    """The call's W3C trace context."""


class CallFinished(CallEvent):
    """The end of a call."""

    event: Literal["call.finished"]
    tenant: str | None
    user: str | None
    approved_by: str | None = None
    """The message's `approver`, on a call that it approved."""
    arguments: dict[str, Any] | None = None
    """Redacted, and only for a function with `audit`. Null if they are no JSON object."""
    revision: str | None
    """A hash of the function's spec."""
    outcome: Outcome
    http_status: int | None
    """Of the last response."""
    attempts: int
    queued_ms: float
    """From the message's first delivery to the call's start."""
    duration_ms: float
    """From the call's start in the worker to its result. Its time in the queue is not in it."""
    upstream_ms: float
    """The part of `duration_ms` that went to HTTP exchanges."""


class HttpRequest(CallEvent):
    """A request, redacted. Only at the log level Detailed."""

    event: Literal["http.request"]
    method: str
    url: str
    headers: dict[str, str]
    body: Any


class HttpResponse(CallEvent):
    """A response, redacted. Only at the log level Detailed."""

    event: Literal["http.response"]
    status: int
    headers: dict[str, str]
    body: str | None


class McpMessage(CallEvent):
    """A message to or from an MCP server's process, redacted. Only at the log level Detailed."""

    event: Literal["mcp.request", "mcp.response"]
    body: str


class McpProcess(Event):
    """A redacted line that an MCP server's process wrote, or its unasked end."""

    event: Literal["mcp.output", "mcp.ended"]
    server: str
    text: str | None = None
    note: str | None = None


class WorkerReady(Event):
    """A worker that has started to take calls."""

    event: Literal["worker.ready"]
    queue: str
    concurrency: int


class Notice(Event):
    """A change of state that has no details."""

    event: Literal["worker.stopping", "worker.stopped", "broker.unblocked"]


class Trouble(Event):
    """A problem that the worker keeps running with."""

    event: Literal["catalog.unreadable", "broker.blocked", "tracing.off", "search.model_failed"]
    cause: str


class LogDropped(Event):
    """Lines that were lost, because the log's reader was too far behind."""

    event: Literal["log.dropped"]
    lines: int


class CatalogLoaded(Event):
    """A load or reload of the catalog."""

    event: Literal["catalog.loaded"]
    path: str
    active: int
    inactive: int


class FunctionInactive(Event):
    """A function that is not served, with the causes."""

    event: Literal["function.inactive"]
    function: str | None
    """Null for a file that cannot be read."""
    file: str
    causes: list[str]


class FunctionKept(Event):
    """The function that is served is not the one in its file."""

    event: Literal["function.held", "function.outdated"]
    function: str
    file: str
    cause: str


class FunctionRaised(Event):
    """A Python function raised something other than `ToolError`."""

    event: Literal["function.raised"]
    function: str
    exception_type: str
    at: list[str]
    cause: str | None = None
    """The exception's text, redacted. Only at the log level Detailed."""


class FunctionBlocking(Event):
    """An `async def` kept the event loop from all other calls."""

    event: Literal["function.blocking"]
    function: str
    blocked_ms: int


class SecretEmpty(Event):
    """A secret whose file has become empty."""

    event: Literal["secret.empty"]
    secret: str
    """Its name."""


class Unreachable(Event):
    """A failed connection to the broker, the ledger or the store."""

    event: Literal["broker.lost", "broker.unreachable", "ledger.unreachable", "store.unreachable"]
    url: str
    """Without its password."""
    cause: str
    retry_in_s: float | None = None


class OfAQueue(Event):
    """A problem with a queue."""

    event: Literal["topology.degraded", "consumer.cancelled"]
    queue: str
    cause: str | None = None


class OfAControlMessage(Event):
    """A control message that could not be read, received or published."""

    event: Literal["control.invalid", "control.lost", "cancel.failed"]
    cause: str


class OfADeadMessage(Event):
    """A message that went to the dead queue, or that it refused."""

    event: Literal["message.dead", "dead.refused"]
    message_id: str | None
    reason: str
    cause: str | None = None


class OfACircuit(Event):
    """A circuit breaker that opened or closed."""

    event: Literal["circuit.opened", "circuit.closed"]
    function: str
    cooldown_s: float | None = None


class ResultNotKept(Event):
    """A result that the store did not take."""

    event: Literal["result.not_kept"]
    function: str
    cause: str


class ConnectionRevoked(Event):
    """A connection whose refresh the provider answered with invalid_grant."""

    event: Literal["connection.revoked"]
    api: str
    tenant: str | None
    user: str | None


class RefreshTokenNotStored(Event):
    """A provider that replaces its refresh tokens, where there is no store to keep them."""

    event: Literal["token.not_stored"]
    provider: str


class ConsoleChanged(Event):
    """A change or a call that was asked for in the console."""

    event: Literal["console.changed"]
    action: Literal["save", "enable", "disable", "call", "replay", "resend", "purge"]
    target: str
    """The file, the function or the dead messages."""
    done: bool
    """False if it was refused, or failed part of the way."""
    client: str | None
    """The address that the request came from."""


class Bug(Event):
    """An unexpected exception, in toolrelay or in a library."""

    event: Literal["call.bug", "message.bug", "library.error"]
    library: str | None = None
    exception_type: str | None = None
    at: list[str] | None = None
    """Files and lines. The exception's text is left out, since it may hold a credential."""


Line = (
    (CallFinished | HttpRequest | HttpResponse | McpMessage | McpProcess)
    | (WorkerReady | Notice | Trouble | CatalogLoaded | FunctionInactive | FunctionKept | SecretEmpty)
    | (FunctionRaised | FunctionBlocking | ConsoleChanged)
    | (
        Unreachable
        | OfAQueue
        | OfAControlMessage
        | OfADeadMessage
        | OfACircuit
        | ResultNotKept
        | LogDropped
        | ConnectionRevoked
        | RefreshTokenNotStored
        | Bug
    )
)
