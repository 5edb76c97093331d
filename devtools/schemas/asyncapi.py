"""The queues and their messages, as an AsyncAPI 3 document. The bodies' schemas are the files beside it."""

from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from devtools.schemas.generator import schema_of
from toolrelay.amqp.envelopes import CANCEL, SENT_AT
from toolrelay.amqp.topology import Queues
from toolrelay.core.actors import MAX_NAME_LENGTH
from toolrelay.core.calls import MAX_ID_BYTES
from toolrelay.core.connections import ConnectionRequest
from toolrelay.core.outcomes import Outcome
from toolrelay.core.settings import Settings
from toolrelay.formats import LIST_TOOLS
from toolrelay.formats.definitions import TOOL_FORMATS
from toolrelay.formats.listing import KNOWN_REVISION
from toolrelay.json_schema.keywords import Schema

_OUTCOME = f"(?:{'|'.join(Outcome)})"
_PROPERTIES = (
    "The AMQP property `reply_to` names the queue for the reply. `correlation_id` is echoed, and defaults to the "
    "first call's id. `message_id` is the message's identity: give each its own, and keep it when you publish again."
)


_Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]


class Actor(BaseModel):
    """On whose behalf a message is sent. It is no credential."""

    model_config = ConfigDict(extra="forbid")
    tenant: _Name | None = None
    user: _Name | None = None


class CallHeaders(BaseModel):
    """The AMQP headers of a call message."""

    deadline: float | str | None = None
    """Unix milliseconds. No call starts after it. At most, and by default, 15 minutes after delivery."""
    extendable: bool | None = None
    """Lets the worker put `deadline` off where the functions' timeouts need it. It then sends a notice first."""
    context: dict[str, Any] | str | None = None
    """The values of `context` parameters: a table, or its JSON text."""
    actor: Actor | str | None = None
    """Who is calling: a table, or its JSON text."""
    only: str | list[str] | None = None
    """Comma-separated names, globs and tag:<label>. No other function is listed or run. A leading ! leaves one out."""
    only_also: str | list[str] | None = Field(None, alias="only-also")
    """A second list like `only`. A function has to pass both."""
    approver: _Name | None = None
    """Who approved. It is logged as `approved_by` on the calls that `approved` names."""
    approved: str | list[str] | None = None
    """Comma-separated digests, from `approval_required` errors."""
    declined: str | list[str] | None = None
    """Comma-separated digests of the calls that a person said no to."""
    traceparent: str | None = None
    """W3C trace context, which goes into the log and on to the API."""
    sent_at: float | str | None = Field(None, alias=SENT_AT)
    """Unix microseconds. A cancel spares a message that was sent after it."""
    known_revision: str | None = Field(None, alias=KNOWN_REVISION)
    """With `list_tools`: the `revision` of an earlier reply. While that holds, the reply is null."""


class ReplyHeaders(BaseModel):
    """The AMQP headers of a reply."""

    outcome: Annotated[str, Field(pattern=f"^(?:{_OUTCOME}(?:,{_OUTCOME})*)?$")]
    """Each call's code, comma-separated and in order."""
    extended: Annotated[str, Field(pattern="^[0-9]+$")] | None = None
    """Marks a notice, for an `extendable` message only: the reply itself will come within this many seconds."""
    notes: str | None = None
    """With tool definitions: the JSON text of a list of remarks, such as why a tool is not strict."""
    revision: str | None = None
    """With tool definitions: it changes when they do."""


class ListTools(BaseModel):
    """A request for the tool definitions."""

    model_config = ConfigDict(extra="forbid")
    format: Annotated[str, Field(json_schema_extra={"enum": [*TOOL_FORMATS]})]
    strict: bool | None = None
    """For the provider's strict mode."""
    search: bool | Literal["native"] | None = None
    """Gives `find_tools` and `call_tool` in place of the catalog, or uses the provider's deferred loading."""


class Cancel(BaseModel):
    """A request to cancel a call message."""

    message_id: Annotated[str, Field(min_length=1, max_length=MAX_ID_BYTES)]


class ConnectionChange(BaseModel):
    """A request about a connection."""

    api: str | None = None
    """For all but `finish_connection`."""
    redirect_uri: str | None = None
    """For `connect_url`."""
    url: str | None = None
    """For `finish_connection`: the URL that the user came back to."""
    tokens: dict[str, Any] | None = None
    """For `save_connection`: `access_token`, `refresh_token` and `expires_in`."""


class ConnectionAnswer(BaseModel):
    """The reply to a request about a connection."""

    api: str | None = None
    url: str | None = None
    """For `connect_url`: where to send the user."""
    error: str | None = None
    """Why it was refused."""


def asyncapi_document() -> Schema:
    queues = Queues(Settings.model_fields["queue"].default)
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "toolrelay",
            "version": version("toolrelay"),
            "description": "A worker that takes AI agents' tool calls from RabbitMQ and answers them from HTTP APIs.",
        },
        "defaultContentType": "application/json",
        "servers": {"rabbitmq": {"host": "localhost:5672", "protocol": "amqp", "protocolVersion": "0.9.1"}},
        "channels": {
            "calls": _queue(queues.calls, "Publish here through the default exchange.", "call", "listTools"),
            "results": _queue(queues.results, "Replies to messages that name no `reply_to`.", "reply", "tools"),
            "dead": _queue(queues.dead, "What could not be answered or delivered.", "dead"),
            "connections": _queue(queues.connections, "Makes and removes users' connections.", "connectionChange"),
            "replies": {
                "address": None,
                "description": "The queue that `reply_to` names.",
                "messages": {"connectionAnswer": {"$ref": "#/components/messages/connectionAnswer"}},
            },
            "control": {
                "address": queues.control,
                "description": "Reaches every worker that is running. A console sends it `watch` and `inspect`.",
                "messages": {"cancel": {"$ref": "#/components/messages/cancel"}},
                "bindings": {
                    "amqp": {
                        "is": "routingKey",
                        "exchange": {"name": queues.control, "type": "fanout", "durable": True, "autoDelete": False},
                    }
                },
            },
        },
        "operations": {
            "answerCalls": _exchange("Run one call or a whole turn.", "call", "reply"),
            "listTools": _exchange("Define the active functions as a provider's tools.", "listTools", "tools"),
            "changeConnection": {
                "action": "receive",
                **_on_channel("connections", "connectionChange"),
                "reply": _on_channel("replies", "connectionAnswer"),
            },
            "cancelCalls": {"action": "receive", **_on_channel("control", "cancel")},
            "keepDeadMessage": {"action": "send", **_on_channel("dead", "dead")},
        },
        "components": {"messages": _messages()},
    }


def _messages() -> Schema:
    asking, answering = schema_of(CallHeaders), schema_of(ReplyHeaders)
    # Inside this document, a reference to the header schema's own definitions would lead nowhere.
    asking["properties"]["actor"]["anyOf"][0] = asking.pop("definitions")["Actor"]
    cancelling = {name: header for name, header in asking["properties"].items() if name in ("actor", SENT_AT)}
    connecting = {name: asking["properties"][name] for name in ("actor", "context", "deadline")}
    return {
        "call": {
            "summary": "One call or a whole turn, exactly as the provider returned it.",
            "description": _PROPERTIES,
            "headers": asking,
            "payload": {"$ref": "./call.schema.json"},
            "examples": [{"payload": {"id": "call_1", "name": "getProduct", "arguments": {"id": 7}}}],
        },
        "reply": {
            "summary": "The results, in the shape that the provider takes back.",
            "description": "The content of a failed call is the JSON text of what failure.schema.json describes.",
            "headers": answering,
            "payload": {"$ref": "./reply.schema.json"},
        },
        "listTools": {
            "summary": f"Asks for the tool definitions. Its AMQP property `type` is `{LIST_TOOLS}`.",
            "headers": asking,
            "payload": schema_of(ListTools),
            "bindings": {"amqp": {"messageType": LIST_TOOLS}},
        },
        "tools": {
            "summary": "What the provider's `tools` field takes.",
            "headers": answering,
            "payload": schema_of(list[dict[str, Any]] | None),
        },
        "cancel": {
            "summary": f"Ends a message's unstarted calls and its reads. Its AMQP property `type` is `{CANCEL}`.",
            "description": "It needs the same `actor` as the message. A write under way finishes.",
            "headers": {"type": "object", "properties": cancelling},
            "payload": schema_of(Cancel),
            "bindings": {"amqp": {"messageType": CANCEL}},
        },
        "connectionChange": {
            "summary": f"Its AMQP property `type` is one of {', '.join(ConnectionRequest)}.",
            "description": "It needs an `actor`, and may hold tokens: publish it as transient, with an expiration.",
            "headers": {"type": "object", "properties": connecting},
            "payload": schema_of(ConnectionChange),
        },
        "connectionAnswer": {"summary": "It holds no token.", "payload": schema_of(ConnectionAnswer)},
        "dead": {"summary": "A call or a reply with its body unchanged, which may be no JSON at all."},
    }


def _queue(name: str, description: str, *messages: str) -> Schema:
    return {
        "address": name,
        "description": description,
        "messages": {message: {"$ref": f"#/components/messages/{message}"} for message in messages},
        "bindings": {
            "amqp": {"is": "queue", "queue": {"name": name, "durable": True, "exclusive": False, "autoDelete": False}}
        },
    }


def _exchange(summary: str, asked: str, answered: str) -> Schema:
    reply = _on_channel("results", answered)
    return {"action": "receive", "summary": summary, **_on_channel("calls", asked), "reply": reply}


def _on_channel(channel: str, message: str) -> Schema:
    return {
        "channel": {"$ref": f"#/channels/{channel}"},
        "messages": [{"$ref": f"#/channels/{channel}/messages/{message}"}],
    }
