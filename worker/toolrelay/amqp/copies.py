"""Copies of a message, for another queue."""

import struct
from collections.abc import Callable
from typing import Any, TypeVar

from toolrelay.amqp.envelopes import HEADERS_LOST
from toolrelay.amqp.protocol import Basic, LenientProperties

T = TypeVar("T")

# These would make the broker send a copy elsewhere.
_ROUTING_HEADERS = ("CC", "BCC")


def publish_copy(
    publish: Callable[[str, bytes, Basic.Properties], T],
    queue: str,
    properties: Basic.Properties,
    body: bytes,
    changes: dict[str, Any],
) -> T:
    """Publishes a message again with some headers changed, where None removes one.

    It leaves out `expiration`, which would drop the copy, and `user_id`, which the broker checks against ours.
    """
    kept = ("content_type", "content_encoding", "correlation_id", "reply_to", "message_id", "message_type", "app_id")
    copy = LenientProperties(**{name: getattr(properties, name) for name in kept if name in properties})
    copy.delivery_mode = 2
    added = {name: value for name, value in changes.items() if value is not None}
    if not getattr(properties, "headers_are_lost", False):
        own = {
            name: value
            for name, value in (properties.headers or {}).items()
            if name not in (*changes, *_ROUTING_HEADERS)
        }
        try:
            copy.headers = _writable(own) | added
            return publish(queue, body, copy)
        except (ValueError, TypeError, OverflowError, RecursionError, struct.error):
            pass
    copy.headers = added | {HEADERS_LOST: True}
    return publish(queue, body, copy)


def _writable(value: Any) -> Any:
    """pamqp reads two kinds of value that it cannot write back: bytes, and doubles, which it would round."""
    if isinstance(value, dict):
        return {name: _writable(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_writable(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**63 else repr(value)
    return bytearray(value) if isinstance(value, bytes) else value
