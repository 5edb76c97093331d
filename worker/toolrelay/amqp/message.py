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
