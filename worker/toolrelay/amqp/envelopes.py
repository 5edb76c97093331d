"""Parsing of a delivery's properties and headers into an `Envelope`."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar

from toolrelay.amqp.message import Delivery, Properties
from toolrelay.amqp.topology import Queues
from toolrelay.core import exactjson
from toolrelay.core.actors import read_actor, read_name
from toolrelay.core.calls import MAX_ID_BYTES, MAX_TURN_SECONDS, NO_ACTOR, Actor, Envelope
from toolrelay.core.text import comma_separated
from toolrelay.formats import InvalidMessage

T = TypeVar("T")

REASON = "x-toolrelay-reason"
"""Why a message went to the dead queue. It stays on through a replay, as the mark of a second delivery."""
REPLAYED = "replayed"
"""The reason that says no more than that."""
HEADERS_LOST = "x-toolrelay-headers-lost"
PARKED_PREFIX = "x-toolrelay-parked-"
_PARKED_SINCE = f"{PARKED_PREFIX}since"
_PARKED_DELIVERIES = f"{PARKED_PREFIX}deliveries"
SENT_AT = "sent-at"
CANCEL = "cancel"
"""The type of a control message."""

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def read_envelope(delivery: Delivery, queues: Queues, owns_delivery: Callable[[], bool]) -> Envelope:
    """Raises `InvalidMessage`. An unreadable header is never skipped: it may be the one that forbids the call."""
    properties = delivery.properties
    if properties.reply_to and not can_reply_to(properties.reply_to, queues):
        raise InvalidMessage(
            "'reply_to' should name a queue for replies, and not the call queue, a waiting queue or the dead queue."
        )
    _require_headers(properties)
    message_id = printable(properties.message_id)
    envelope = Envelope(
        queues.calls, message_id, delivery.redelivered, time.monotonic() + MAX_TURN_SECONDS, owns_delivery=owns_delivery
    )
    if properties.headers:
        envelope.redelivered |= _was_delivered_before(properties.headers, queues)
        _read_headers(envelope, properties.headers)
        if isinstance(since := properties.headers.get(_PARKED_SINCE), int):
            envelope.received_at -= max(time.time() - since / 1_000_000, 0)
            envelope.was_parked, envelope.source = True, delivery.queue
    return envelope


def parked_headers(delivery: Delivery, envelope: Envelope) -> dict[str, Any]:
    """The changes by which a copy keeps its first deadline, and says whether it may have run. None removes one."""
    to_unix = time.time() - time.monotonic()
    return {
        "deadline": max(int((envelope.deadline + to_unix) * 1000), 0),
        "extendable": envelope.is_extendable or None,
        # As text, since a table's fractions would not survive being written again.
        "context": exactjson.text(envelope.context) if envelope.context else None,
        REASON: REPLAYED if envelope.redelivered else None,
        _PARKED_SINCE: int((envelope.received_at + to_unix) * 1_000_000),
        _PARKED_DELIVERIES: past_deliveries(delivery) or None,
        "x-delivery-count": None,
        "x-acquired-count": None,
    }


def was_parked(delivery: Delivery) -> bool:
    return _PARKED_SINCE in (delivery.properties.headers or ())


def past_deliveries(delivery: Delivery) -> int:
    """Those that ended with no answer, in any of the queues that it has been in."""
    headers = delivery.properties.headers or {}
    counts = (headers.get(name) for name in ("x-delivery-count", _PARKED_DELIVERIES))
    return sum(count for count in counts if isinstance(count, int))


def read_actor_header(headers: dict[str, Any]) -> Actor:
    """Raises `InvalidMessage`."""
    actor = headers.get("actor")
    return NO_ACTOR if actor is None else _read_header("actor", read_actor, _read_table("actor", actor))


def read_cancel(delivery: Delivery) -> tuple[str, Actor, int | None]:
    """The message id and actor that a cancel names, and when it was sent. Raises `InvalidMessage`."""
    _require_headers(delivery.properties)
    headers = delivery.properties.headers or {}
    actor, sent_at = read_actor_header(headers), _read_sent_at(headers)
    with suppress(ValueError, RecursionError):
        match exactjson.loads(delivery.body):
            case {"message_id": str(message_id)} if 0 < len(message_id) <= MAX_ID_BYTES:
                return message_id, actor, sent_at
    raise InvalidMessage('A cancel\'s body should be {"message_id": ID}, with the id of a call message as text.')


def can_reply_to(queue: str, queues: Queues) -> bool:
    return queue not in queues.not_for_replies and (queue.isascii() or printable(queue) == queue)


def printable(text: str | None) -> str | None:
    """A short string may be any bytes. Those that are no UTF-8 become escapes, which keep two ids apart."""
    return text if not text or text.isascii() else text.encode(errors="backslashreplace").decode()


def _require_headers(properties: Properties) -> None:
    if getattr(properties, "headers_are_lost", False) or HEADERS_LOST in (properties.headers or ()):
        raise InvalidMessage("The message's headers cannot be read. Use UTF-8 names, and text or numbers as values.")


def _read_headers(envelope: Envelope, headers: dict[str, Any]) -> None:
    if (deadline := headers.get("deadline")) is not None:
        envelope.deadline = min(envelope.deadline, time.monotonic() + _unix_seconds(deadline) - time.time())
        envelope.is_extendable = headers.get("extendable") is True
    envelope.sent_at = _read_sent_at(headers)
    if (context := headers.get("context")) is not None:
        envelope.context = _read_table("context", context)
    if "only" in headers:
        envelope.only = _read_list("only", headers["only"])
    if "only-also" in headers:
        envelope.only_also = _read_list("only-also", headers["only-also"])
    envelope.actor = read_actor_header(headers)
    if (approver := headers.get("approver")) is not None:
        envelope.approver = _read_header("approver", read_name, _text(approver))
    envelope.approved = _read_list("approved", headers.get("approved"))
    envelope.declined = _read_list("declined", headers.get("declined"))
    # W3C trace context asks that a malformed one be ignored.
    traceparent = _text(headers.get("traceparent"))
    if isinstance(traceparent, str) and _TRACEPARENT.fullmatch(traceparent):
        envelope.traceparent = traceparent


def _was_delivered_before(headers: dict[str, Any], queues: Queues) -> bool:
    """A replay, a shovel or a retry queue clears the broker's own flag."""
    deaths = headers.get("x-death")
    return REASON in headers or (
        isinstance(deaths, list)
        and any(isinstance(death, dict) and queues.holds_calls(death.get("queue")) for death in deaths)
    )


def _read_sent_at(headers: dict[str, Any]) -> int | None:
    sent_at = headers.get(SENT_AT)
    return None if sent_at is None else int(_unix_time(SENT_AT, sent_at, "microseconds"))


def _unix_seconds(deadline: Any) -> float:
    if isinstance(deadline, datetime):
        return deadline.timestamp()
    return _unix_time("deadline", deadline, "milliseconds") / 1000


def _unix_time(header: str, value: Any, unit: str) -> float:
    text = _text(value)
    number = exactjson.value_or_text(text) if isinstance(text, str) else value
    if type(number) not in (int, float, Decimal) or not 0 <= number < 2**64:
        raise InvalidMessage(f"The header '{header}' should be a time in Unix {unit}.")
    return float(number)


def _read_header(header: str, read: Callable[[Any], T], value: Any) -> T:
    try:
        return read(value)
    except ValueError as error:
        raise InvalidMessage(f"The header '{header}' {error}.") from None


def _read_table(header: str, value: Any) -> dict[str, Any]:
    try:
        # Decoded strictly: with replacement characters, two tenants could get the same name.
        text = value.decode() if isinstance(value, bytes | bytearray) else value
        table = exactjson.loads(text if isinstance(text, str) else exactjson.dumps(value, fallback=bytearray.decode))
    except (ValueError, TypeError, RecursionError):
        table = None
    if not isinstance(table, dict) or exactjson.nests_too_deep(table):
        raise InvalidMessage(f"The header '{header}' should be a table, or the JSON text of an object.")
    return table


def _read_list(header: str, value: Any) -> tuple[str, ...]:
    items = [_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]
    if not all(isinstance(item, str) for item in items):
        raise InvalidMessage(f"The header '{header}' should be comma-separated text.")
    return tuple(comma_separated(",".join(items)))


def _text(value: Any) -> Any:
    """Some clients send their text as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes | bytearray) else value
