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

    @property
    def is_safe_to_repeat(self):
        """Under a new message id, as a model would repeat it."""
        return self not in (Kind.PLAIN, Kind.KEYED)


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


@dataclass(frozen=True)
class Request:
    receipt: str
    key: str | None = None


@dataclass
class History:
    messages: list[Message]
    confirmed: set[str] = field(default_factory=set)
    dead: set[str] = field(default_factory=set)
    requests: dict[str, list[Request]] = field(default_factory=dict)
    """The API's own record, by call."""
    answers: dict[str, list[Answer]] = field(default_factory=dict)
    """By call, in the order of arrival."""
    documents: dict[str, str] = field(default_factory=dict)
    """The API's state."""
    in_flight_at_faults: int = 0
    """Changes at risk that were published and not yet answered, summed over the faults."""


_MIX = (*Kind, Kind.READ, Kind.READ, Kind.READ)
FIRST_VERSION = "first version"


def workload(seed, size):
    """`size` calls of all kinds. Two messages in three hold one call, and the rest a turn of two to six."""
    chance = random.Random(seed)
    messages, taken = [], 0
    while taken < size:
        length = 1 if chance.random() < 2 / 3 else chance.randint(2, 6)
        numbers, document = range(taken, min(taken + length, size)), f"document-{len(messages)}"
        calls = tuple(Call(f"call-{number}", chance.choice(_MIX), document) for number in numbers)
        messages.append(Message(f"message-{len(messages)}", calls))
        taken += length
    return messages
