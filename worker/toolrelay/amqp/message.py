"""A message as the rest of the program sees it."""

from dataclasses import dataclass

from pamqp.commands import Basic

Properties = Basic.Properties
"""A message's AMQP properties, with its headers."""


@dataclass(slots=True)
class Delivery:
    """A message that a consumer has received, and has to ack by its tag."""

    tag: int
    redelivered: bool
    properties: Properties
    body: bytes
    queue: str = ""


def empty_turn() -> tuple[bytes, Properties]:
    """A message that leaves nothing behind in any worker: it has no calls, and the broker drops its reply."""
    return b'{"role":"assistant","tool_calls":[]}', Properties(reply_to="amq.rabbitmq.reply-to.nobody")
