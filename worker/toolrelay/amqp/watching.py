"""The messages between a console and the workers.

A console publishes to the control exchange, with its own queue as `reply_to`. Workers answer no other kind of queue:
whoever may cancel a call may publish there too, and must not get everybody's call lines for it.
"""

import secrets

import msgspec

from toolrelay.amqp.message import Delivery
from toolrelay.amqp.topology import Queues
from toolrelay.formats import InvalidMessage

WATCH = "watch"
"""Asks for reports, for the next `WATCH_SECONDS`."""
INSPECT = "inspect"
"""Asks one worker about its functions. The answer has the same `correlation_id`."""
REPORT = "report"

WATCH_SECONDS = 15
"""Long enough that a worker whose loop stalls loses no count."""


class Watch(msgspec.Struct):
    """The body of a `watch`."""

    process: str = ""
    """The console's. A worker in that same process is watched directly, and does not answer."""


class Inspect(msgspec.Struct):
    """The body of an `inspect`."""

    process: str
    """The worker's, as its reports give it."""
    function: str | None = None
    """Without it, the answer lists them all."""


def new_console_queue(queues: Queues) -> str:
    return f"{_prefix(queues)}{secrets.token_hex(12)}"


def read_request(delivery: Delivery, queues: Queues) -> tuple[str, Watch | Inspect]:
    """The console's queue, and what it asks. Raises `InvalidMessage`."""
    queue, kind = delivery.properties.reply_to or "", delivery.properties.message_type
    if not (queue.startswith(_prefix(queues)) and queue.isprintable()):
        raise InvalidMessage(f"The 'reply_to' of a '{kind}' should start with '{_prefix(queues)}'.")
    try:
        if kind == WATCH:
            return queue, msgspec.json.decode(delivery.body, type=Watch)
        return queue, msgspec.json.decode(delivery.body, type=Inspect)
    except (ValueError, RecursionError):
        raise InvalidMessage(f"The body of a '{kind}' is not what a console sends.") from None


def _prefix(queues: Queues) -> str:
    return f"{queues.calls}.console."
