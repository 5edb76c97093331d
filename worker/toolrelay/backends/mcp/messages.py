"""The JSON-RPC messages that pass between toolrelay and a server, whatever carries them."""

import itertools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

import msgspec
from mcp_types import METHOD_NOT_FOUND

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, Outcome

ID_PREFIX = "toolrelay-"
NOT_MCP = "The MCP server got the request, but its answer does not follow the protocol."

_REPLIES = {"ping": {}, "elicitation/create": {"action": "decline"}}
_DECLINED = {"code": METHOD_NOT_FOUND, "message": "This client declines a server's own requests."}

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
"""Sends a message exactly once, and gives a request's answer."""

_decoder = msgspec.json.Decoder(Incoming)


def request(method: str, params: Mapping[str, Any], headers: Mapping[str, str]) -> Outgoing:
    id = f"{ID_PREFIX}{next(_ids)}"
    return Outgoing(_encode(id=id, method=method, params=params), headers, id)


def notification(method: str, params: Mapping[str, Any], headers: Mapping[str, str] = {}) -> Outgoing:
    return Outgoing(_encode(method=method, params=params), headers)


def cancellation_of(request: Outgoing) -> Outgoing:
    return notification("notifications/cancelled", {"requestId": request.id})


def reply_to(request: Incoming) -> Outgoing:
    """Answers a ping, and declines whatever else a server asks."""
    result = _REPLIES.get(request.method or "")
    return Outgoing(_encode(id=request.id, **({"error": _DECLINED} if result is None else {"result": result})))


def read_message(data: bytes) -> Incoming | None:
    """None if it is no JSON-RPC message."""
    try:
        message = _decoder.decode(data)
    except (ValueError, RecursionError):
        return None
    return message if message.method or message.is_answer else None


def not_ready(cause: str) -> CallFailed:
    return CallFailed(Outcome.UNREACHABLE, f"This call was not sent: the MCP server is not ready. {cause}")


def _encode(**members: Any) -> bytes:
    return exactjson.dumps({"jsonrpc": "2.0", **members})
