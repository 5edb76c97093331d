"""The matching of cancels with the messages that they are meant for."""

import time
from collections import OrderedDict
from typing import NamedTuple

from toolrelay.core.calls import Actor, Envelope

MAX_REMEMBERED = 100_000
REMEMBER_SECONDS = 3600

_Key = tuple[str, Actor]


class _Remembered(NamedTuple):
    sent_at: int
    expires: float


def unix_microseconds() -> int:
    return time.time_ns() // 1000


class Cancellations:
    """The messages in progress, and the recent cancels, which also apply to messages that are still in a queue.

    A cancel needs the message's id and actor, and spares a message that says it was sent after the cancel.
    """

    def __init__(self) -> None:
        self._tracked: dict[_Key, dict[int, Envelope]] = {}
        self._remembered: OrderedDict[_Key, _Remembered] = OrderedDict()  # the oldest first

    def track(self, envelope: Envelope) -> None:
        """Cancels the envelope now if its cancel came first, or else when one comes before `untrack`."""
        if envelope.message_id:
            key = envelope.message_id, envelope.actor
            self._tracked.setdefault(key, {})[id(envelope)] = envelope
            if (cancel := self._remembered.get(key)) and cancel.expires > time.monotonic():
                _cancel_unless_later(envelope, cancel.sent_at)

    def untrack(self, envelope: Envelope) -> None:
        if envelope.message_id:
            key = envelope.message_id, envelope.actor
            del self._tracked[key][id(envelope)]
            if not self._tracked[key]:
                del self._tracked[key]

    def cancel_tracked(self, message_id: str, actor: Actor, sent_at: int | None = None) -> None:
        for envelope in list(self._tracked.get((message_id, actor), {}).values()):
            _cancel_unless_later(envelope, sent_at)

    def cancel(self, message_id: str, actor: Actor, sent_at: int | None) -> None:
        """Also remembers it. A cancel that does not say when it was sent counts from now."""
        self.cancel_tracked(message_id, actor, sent_at)
        now, remembered = time.monotonic(), self._remembered
        while remembered and next(iter(remembered.values())).expires <= now:
            remembered.popitem(last=False)
        latest = unix_microseconds() if sent_at is None else sent_at
        if earlier := remembered.pop((message_id, actor), None):
            latest = max(latest, earlier.sent_at)
        remembered[message_id, actor] = _Remembered(latest, now + REMEMBER_SECONDS)
        if len(remembered) > MAX_REMEMBERED:
            remembered.popitem(last=False)


def _cancel_unless_later(envelope: Envelope, sent_at: int | None) -> None:
    is_later = sent_at is not None and envelope.sent_at is not None and envelope.sent_at > sent_at
    if not is_later and not envelope.is_cancelled:
        envelope.cancel()
