"""The optional ledger of writes, on Valkey or Redis: one claim for each write, and then its result.

A write's record holds its claim or its result. Workers of every release read it, so all else has keys of its own.
"""

import base64
import secrets
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult, Media, Outcome
from toolrelay.stores.valkey import ValkeyConnection

RECORD_TTL = 24 * 3600

_PREFIX = "toolrelay:write:"
_CLAIMED = b"claimed:"
# Short, since a ledger that is restored from an old snapshot would bring back a note that was already taken.
_UNSTARTED_TTL = 15 * 60
_RELEASED_TTL = 3600
_NEWER_RECORD = "A newer worker has already sent this same call, and this one cannot read its result."

_CLAIM = f"""
local record = redis.call('get', KEYS[1])
if record or redis.call('exists', KEYS[3]) == 1 then return record end
local note = redis.call('get', KEYS[2])
if note == 'unstarted' then
  redis.call('del', KEYS[2])
elseif ARGV[2] == 'redelivered' or (ARGV[2] == 'parked' and note == 'doubted') then
  return false
end
redis.call('set', KEYS[1], ARGV[1], 'EX', {RECORD_TTL})
return ARGV[1]
"""
# The third key makes a release happen once, and turns away a stalled claim that arrives after it.
_RELEASE = f"""
if not redis.call('set', KEYS[3], 1, 'NX', 'EX', {_RELEASED_TTL}) then return end
if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end
if ARGV[2] == 'doubted' then
  redis.call('set', KEYS[2], ARGV[2], 'EX', {RECORD_TTL})
elseif ARGV[2] == 'unstarted' and redis.call('exists', KEYS[1]) == 0 then
  redis.call('set', KEYS[2], ARGV[2], 'NX', 'EX', {_UNSTARTED_TTL})
end
"""


class Note(StrEnum):
    """What a worker that did not send a write leaves for its next delivery."""

    NONE = ""
    UNSTARTED = "unstarted"
    """It was neither sent nor answered, so one redelivery may send it."""
    DOUBTED = "doubted"
    """The agent was told to check, and may have made the change itself. No redelivery may send it."""


class ClaimState(Enum):
    """The answer to a request for a claim, where the write has no stored result."""

    GRANTED = auto()
    HELD_BY_ANOTHER = auto()
    NO_RECORD = auto()


@dataclass(frozen=True, slots=True)
class StoredResult:
    """The stored result of a write."""

    result: CallResult
    credentials: str | None
    """A digest of the caller's own credentials, if the write was sent with any."""


class Claim:
    """One delivery's claim to send a write. It is never taken over: a paused holder may still send."""

    def __init__(self, connection: ValkeyConnection, key: str) -> None:
        self._connection = connection
        self._name = _PREFIX + key
        self._id = secrets.token_hex()
        self._token = _CLAIMED + self._id.encode()

    async def acquire(self, *, is_redelivered: bool, was_parked: bool) -> ClaimState | StoredResult:
        """Raises `Unavailable`. The claim may then stand all the same, and has to be released.

        A broker's crash can leave both a parked copy and its original, which is then answered `outcome_unknown`.
        """
        delivery = "redelivered" if is_redelivered else "parked" if was_parked else "first"
        record = await self._connection.execute(*self._script(_CLAIM, delivery))
        if record is None:
            return ClaimState.NO_RECORD
        if record.startswith(_CLAIMED):
            return ClaimState.GRANTED if record == self._token else ClaimState.HELD_BY_ANOTHER
        return _decode(record)

    async def store(self, record: StoredResult) -> None:
        await self._connection.deliver("SET", self._name, _encode(record), "EX", RECORD_TTL)

    def store_later(self, record: StoredResult) -> None:
        self._connection.deliver_later("SET", self._name, _encode(record), "EX", RECORD_TTL)

    async def release(self, note: Note) -> None:
        await self._connection.deliver(*self._script(_RELEASE, note.value))

    def release_later(self, note: Note) -> None:
        self._connection.deliver_later(*self._script(_RELEASE, note.value))

    def _script(self, script: str, argument: str) -> tuple[Any, ...]:
        # The braces put all three keys into the record's slot, where a server runs in cluster mode.
        keys = self._name, f"toolrelay:note:{{{self._name}}}", f"toolrelay:released:{{{self._name}}}:{self._id}"
        return "EVAL", script, len(keys), *keys, self._token, argument


def _encode(record: StoredResult) -> bytes:
    result = record.result
    media = result.media and [result.media.mime_type, base64.b64encode(result.media.data).decode()]
    fields = {"outcome": result.outcome, "content": result.content, "media": media, "credentials": record.credentials}
    return exactjson.dumps(fields)


def _decode(data: bytes) -> StoredResult:
    stored = exactjson.loads(data)
    try:
        outcome = Outcome(stored["outcome"])
    except ValueError:
        raise CallFailed(Outcome.OUTCOME_UNKNOWN, _NEWER_RECORD, leaves_doubt=True) from None
    media = stored["media"] and Media(stored["media"][0], base64.b64decode(stored["media"][1]))
    return StoredResult(
        CallResult(outcome, stored["content"], outcome is not Outcome.OK, media), stored.get("credentials")
    )
