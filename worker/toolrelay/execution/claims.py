"""Sends each write at most once across the fleet, by its claim in the ledger."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.execution.jobs import REDELIVERED, Job
from toolrelay.functions.preparation import Prepared
from toolrelay.stores.ledger import Claim, ClaimState, Note, StoredResult
from toolrelay.stores.valkey import Unavailable, ValkeyConnection

_FIRST_POLL_INTERVAL = 0.05
_MAX_POLL_INTERVAL = 0.25
# The broker redelivers at once, while the worker that lost the message is still noting what it never started.
_WAIT_FOR_A_NOTE = 2.0

_UNREACHABLE = "The ledger of writes is unreachable, so this one was not sent."
_NO_RESULT = "Another worker began this same call, and left no result."
_OTHER_CREDENTIALS = (
    "The same call was already sent under this message_id with other credentials: another user's, or a token "
    "that has since been refreshed. It was not sent again, and that result is not shown."
)


@dataclass(slots=True)
class _Write:
    claim: Claim
    credentials: str | None
    received_at: float
    is_unsent_elsewhere: bool
    """No earlier delivery of this message can have sent it."""


class Claims:
    """The writes in progress that the ledger covers."""

    def __init__(self, connection: ValkeyConnection) -> None:
        self._connection = connection
        self._unfinished: dict[Job, _Write] = {}

    def __contains__(self, job: Job) -> bool:
        return job in self._unfinished

    def cover(self, turn: list[Job]) -> None:
        for job in turn:
            if isinstance(job.state, Prepared) and job.envelope.message_id and not job.may_run_again:
                key = job.key(job.state)
                claim = Claim(self._connection, key)
                self._unfinished[job] = _Write(
                    claim, _credentials_digest(job, job.state, salt=key), time.monotonic(), not job.envelope.redelivered
                )
                self._note_if_unstarted(job)

    def uncover(self, turn: list[Job]) -> None:
        for job in turn:
            self._unfinished.pop(job, None)

    def note_unstarted(self) -> None:
        """Frees for their redelivery the writes that this worker has lost, and will now never start."""
        for job in self._unfinished:
            self._note_if_unstarted(job)

    async def send_once(self, job: Job, send: Callable[[], Awaitable[CallResult]]) -> CallResult:
        """The result of `send`, or the one that is stored. Raises `CallFailed`."""
        if self._connection.is_backlogged:
            del self._unfinished[job]
            raise CallFailed(Outcome.UNREACHABLE, _UNREACHABLE)
        write = self._unfinished[job]
        credentials = write.credentials
        try:
            if record := await self._acquire(job, write):
                return _stored_result(record, credentials)
            result = await send()
        except Unavailable:
            write.claim.release_later(_note_for(job, write))
            raise CallFailed(Outcome.UNREACHABLE, _UNREACHABLE) from None
        except CallFailed:
            await write.claim.release(_note_for(job, write))
            raise
        except asyncio.CancelledError:
            if job.send_state.requests_sent:
                write.claim.store_later(StoredResult(job.cancelled_result(), credentials))
            else:
                write.claim.release_later(_note_for(job, write))
            raise
        finally:
            del self._unfinished[job]
        # A write whose token was refused has done nothing, and may come again once the user has connected.
        if job.send_state.requests_sent and result.outcome is not Outcome.AUTH_REQUIRED:
            await write.claim.store(StoredResult(result, credentials))
        else:
            await write.claim.release(_note_for(job, write))
        return result

    async def _acquire(self, job: Job, write: _Write) -> StoredResult | None:
        """Waits for the claim, or for the result of whoever holds it."""
        send_state, interval = job.send_state, _FIRST_POLL_INTERVAL
        while True:
            send_state.require_delivery()
            # A ledger may have lost its records, so finding none never makes a redelivered write safe to send.
            state = await write.claim.acquire(
                is_redelivered=job.envelope.redelivered, was_parked=job.envelope.was_parked
            )
            if isinstance(state, StoredResult):
                return state
            send_state.in_doubt = state is not ClaimState.GRANTED
            if state is ClaimState.GRANTED:
                write.is_unsent_elsewhere = True
                return None
            if state is ClaimState.NO_RECORD and time.monotonic() >= write.received_at + _WAIT_FOR_A_NOTE:
                raise CallFailed(Outcome.OUTCOME_UNKNOWN, REDELIVERED)
            if time.monotonic() + interval >= send_state.deadline:
                raise CallFailed(Outcome.OUTCOME_UNKNOWN, REDELIVERED if state is ClaimState.NO_RECORD else _NO_RESULT)
            await asyncio.sleep(interval)
            interval = min(interval * 1.5, _MAX_POLL_INTERVAL)

    def _note_if_unstarted(self, job: Job) -> None:
        write = self._unfinished[job]
        if not job.send_state.requests_sent and _note_for(job, write) is Note.UNSTARTED:
            write.claim.release_later(Note.UNSTARTED)


def _note_for(job: Job, write: _Write) -> Note:
    """For a write that this worker did not send. While it holds the message, the agent gets its answer."""
    if job.envelope.owns_delivery():
        return Note.DOUBTED if job.send_state.in_doubt else Note.NONE
    return Note.UNSTARTED if write.is_unsent_elsewhere else Note.NONE


def _credentials_digest(job: Job, prepared: Prepared, salt: str) -> str | None:
    """Of the context that the call's key leaves out, and that may still say whose call it is."""
    if prepared.function.target.reads_envelope:
        return exactjson.digest([salt, dict(job.envelope.context)])
    keys = sorted({each.context for each in prepared.function.spec.parameters if each.context and each.is_credential})
    return exactjson.digest([salt, [job.envelope.context.get(key) for key in keys]]) if keys else None


def _stored_result(record: StoredResult, credentials: str | None) -> CallResult:
    if record.credentials not in (None, credentials):
        raise CallFailed(Outcome.OUTCOME_UNKNOWN, _OTHER_CREDENTIALS, leaves_doubt=True)
    return record.result
