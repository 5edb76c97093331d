"""The executor's input: calls and their envelope, independent of any provider's format and any broker."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MAX_TURN_SECONDS = 15 * 60
"""Seconds from delivery to the last moment of a turn: well inside RabbitMQ's consumer timeout."""
MAX_ID_BYTES = 255
"""Bytes of a message id or a correlation id: all that AMQP holds."""
EXTENDED = "extended"
"""The header of a worker's notice that it has put a deadline off. It holds the seconds that are now left."""
CALL_TOOL = "call_tool"
"""The built-in tool through which a model calls a function that is not among its tools."""


@dataclass(slots=True)
class Call:
    """One tool call of a model's turn."""

    id: str | int | None
    name: str
    arguments: Any
    """As the model sent them: an object, its JSON text, or anything else that has yet to be refused."""
    is_cut_off: bool = False
    """The model ran out of tokens in this call."""
    origin: dict[str, str] | None = None
    """Where its format says that it came from, if the result has to say so too."""
    wants_media: bool = False
    """A plain call asks for an image or PDF itself."""


def bare_name(name: str) -> str:
    """Without the namespace that some models put first."""
    return name.removeprefix("functions.").removeprefix("default_api.")


class Actor(NamedTuple):
    """On whose behalf a turn is made. It is no credential."""

    tenant: str | None = None
    user: str | None = None


NO_ACTOR = Actor()


@dataclass(slots=True)
class Envelope:
    """A turn's metadata, such as its deadline and context. It comes from the agent's code, never the model."""

    queue: str = ""
    message_id: str | None = None
    redelivered: bool = False
    deadline: float = field(default_factory=lambda: time.monotonic() + MAX_TURN_SECONDS)
    """On the clock of `time.monotonic`."""
    is_extendable: bool = False
    """The deadline is only the client's default, and gives way to the functions' own timeouts."""
    context: Mapping[str, Any] = field(default_factory=dict)
    only: tuple[str, ...] | None = None
    only_also: tuple[str, ...] | None = None
    """The turn's own list, beside its client's."""
    approver: str | None = None
    approved: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    traceparent: str | None = None
    owns_delivery: Callable[[], bool] = lambda: True
    """False once the broker may have handed this turn to another worker."""
    actor: Actor = NO_ACTOR
    received_at: float = field(default_factory=time.monotonic)
    """When a worker first got it, which may be before it was parked."""
    was_parked: bool = False
    source: str = ""
    """The queue that a parked message came from."""
    sent_at: int | None = None
    """Unix microseconds, on the sender's clock. A cancel that was sent earlier does not apply."""
    call_count: int = 1
    is_cancelled: bool = False
    on_cancel: Callable[[], None] | None = None
    """Set by the executor while it runs the turn."""

    @property
    def filters(self) -> tuple[tuple[str, ...] | None, ...]:
        """The `only` lists, all of which a function has to pass."""
        return self.only, self.only_also

    def cancel(self) -> None:
        """Ends the calls that have not started, and the reads under way. A write under way finishes."""
        self.is_cancelled = True
        if self.on_cancel:
            self.on_cancel()
