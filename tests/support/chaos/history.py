"""What was asked in a run, and what each side saw."""

import random
from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    READ = "read"
    PLAIN = "plain_write"
    KEYED = "keyed_write"
    PUT = "put"
    DELETE = "delete"
    IDEMPOTENT = "idempotent_put"
    """Its file says so."""
    MCP = "mcp_write"
    PYTHON = "python_write"

    @property
    def is_safe_to_repeat(self):
        """Under a new message id, as a model would repeat it."""
        return self not in (Kind.PLAIN, Kind.KEYED, Kind.MCP, Kind.PYTHON)


class Api(StrEnum):
    FAST = "fast"
    LIMITED = "limited"
    """Its functions have a `rateLimit`."""
    HUNG = "hung"
    """It stops answering before each fault."""


class Moment(StrEnum):
    """What a worker has just done when a fault strikes it."""

    PARKING = "parking"
    TAKING_BACK = "taking back"
    ANY = "any"


@dataclass(frozen=True)
class Call:
    id: str
    kind: Kind
    document: str
    """A write sets it to the call's id, and a DELETE removes it. The calls of a turn share one."""

    @property
    def leaves(self):
        return None if self.kind is Kind.DELETE else self.id


@dataclass(frozen=True)
class Message:
    id: str
    calls: tuple[Call, ...]
    api: Api = Api.FAST
    tenant: str | None = None
    deadline: float | None = None
    """Seconds from its publishing, like `cancel_after`."""
    cancel_after: float | None = None

    @property
    def is_patient(self):
        return self.deadline is None and self.cancel_after is None

    @property
    def changes(self):
        return [call for call in self.calls if call.kind is not Kind.READ]

    @property
    def at_risk(self):
        """The changes that a redelivery may not simply run again."""
        last = self.changes[-1:]
        return [
            call
            for call in self.changes
            if call.kind is not Kind.KEYED and not (call.kind is Kind.IDEMPOTENT and [call] == last)
        ]


@dataclass(frozen=True)
class Answer:
    outcome: str
    receipt: str | None = None
    """What the API gave for the request, as the reply has it."""
    at: float = 0.0


@dataclass(frozen=True)
class Request:
    receipt: str
    key: str | None = None
    at: float = 0.0


@dataclass(frozen=True)
class Fault:
    name: str
    messages: frozenset[str]
    """Those that a worker may have held."""
    max_redelivered: int
    """How many messages it can hand back to the broker."""
    allows_late_writes: bool = False
    """The promise has an exception for it."""
    moment: Moment = Moment.ANY


@dataclass
class History:
    messages: list[Message]
    confirmed: set[str] = field(default_factory=set)
    dead: dict[str, str] = field(default_factory=dict)
    """The reason, by message."""
    requests: dict[str, list[Request]] = field(default_factory=dict)
    """The API's own record, by call."""
    answers: dict[str, list[Answer]] = field(default_factory=dict)
    """By call, in the order of arrival."""
    documents: dict[str, str] = field(default_factory=dict)
    """The API's state."""
    faults: list[Fault] = field(default_factory=list)
    parked: int = 0
    """Moves to a waiting queue."""
    first_release_calls: set[str] | None = None
    """The calls that workers of the first release ran, if the fleet had any."""


HTTP_KINDS = tuple(kind for kind in Kind if kind not in (Kind.MCP, Kind.PYTHON))
_MORE_READS = (Kind.READ,) * 3
_APIS = (Api.FAST,) * 3 + (Api.HUNG,) * 5 + (Api.LIMITED,) * 2
_TENANTS = ("large", "large", "large", "small", "tiny", None)
_SHARE_CANCELLED = 0.08
_SHARE_OF_LIMITED_WITH_DEADLINE = 0.2
FIRST_VERSION = "first version"


def workload(seed, size, *, for_first_release=False):
    """`size` calls of all kinds. Two messages in three hold one call, and the rest a turn of two to six."""
    chance = random.Random(seed)
    messages, taken, mix = [], 0, (*(HTTP_KINDS if for_first_release else Kind), *_MORE_READS)
    while taken < size:
        length = 1 if chance.random() < 2 / 3 else chance.randint(2, 6)
        numbers, document = range(taken, min(taken + length, size)), f"document-{len(messages)}"
        calls = tuple(Call(f"call-{number}", chance.choice(mix), document) for number in numbers)
        api, tenant = chance.choice(_APIS), None if for_first_release else chance.choice(_TENANTS)
        has_deadline = api is Api.LIMITED and chance.random() < _SHARE_OF_LIMITED_WITH_DEADLINE
        deadline = chance.uniform(0.5, 2) if has_deadline else None
        cancel_after = chance.uniform(0, 1) if chance.random() < _SHARE_CANCELLED else None
        messages.append(Message(f"message-{len(messages)}", calls, api, tenant, deadline, cancel_after))
        taken += length
    return messages
