"""From a call to its outcome. The worker and every other way to run a function go through here."""

import asyncio
import time
from collections.abc import Callable, Iterator

from toolrelay import access, exactjson, tracing
from toolrelay.admission import admit, report_bug
from toolrelay.call_log import CallLog
from toolrelay.calls import Call, Envelope
from toolrelay.credentials.secrets import SecretStore
from toolrelay.functions.catalog import CatalogFolder
from toolrelay.functions.function import Function
from toolrelay.jobs import Job
from toolrelay.ledger import Ledger
from toolrelay.outcomes import CHECK_FIRST, CallFailed, Outcome, Result
from toolrelay.request.plan import Prepared
from toolrelay.results.options import DEFAULT_MAX_BYTES
from toolrelay.results.truncation import error_result
from toolrelay.settings import OnError, Settings
from toolrelay.upstream.caller import Caller

_NEVER_IGNORED = (Outcome.OK, Outcome.OUTCOME_UNKNOWN, Outcome.APPROVAL_REQUIRED, Outcome.DECLINED)
_REDELIVERED = "A worker stopped while it held this call, and it was not sent again."
_EXPIRED = "The message's deadline passed before this call could start, so it was not sent."


class Executor:
    def __init__(
        self, settings: Settings, catalog: CatalogFolder, secrets: SecretStore, caller: Caller, ledger: Ledger | None
    ) -> None:
        self.settings = settings
        self.catalog = catalog
        self.secrets = secrets
        self.caller = caller
        self._ledger = ledger
        self._log = CallLog(settings.log_level)
        self.on_finished: list[Callable[[Job, Outcome, float], None]] = [self._log.finished]
        self.calls_in_flight = 0
        # A backlog of large turns would otherwise open a socket for every read in every one of them.
        self._side_by_side = asyncio.Semaphore(max(2 * settings.concurrency, 128))

    def offered(self, only: tuple[str, ...] | None = None) -> list[Function]:
        """The functions that a call could reach now."""
        secrets = self.secrets.current.values
        active = self.catalog.current.active.items()
        return [each for name, each in active if access.is_offered(name, each, only) and not each.unset(secrets)]

    def admit(self, calls: list[Call], envelope: Envelope) -> list[Job]:
        return admit(calls, envelope, self.catalog.current, self.secrets.current)

    async def run_turn(self, calls: list[Call], envelope: Envelope) -> list[Result]:
        """One result for each call, in order. Never raises."""
        results = []
        for group in _groups(self.admit(calls, envelope)):
            if len(group) == 1:
                results.append(await self._run(group[0]))
            else:
                results += await asyncio.gather(*map(self._run_beside_others, group))
        return results

    async def _run_beside_others(self, job: Job) -> Result:
        async with self._side_by_side:
            return await self._run(job)

    async def _run(self, job: Job) -> Result:
        started = time.monotonic()
        timeout = (job.function and job.function.spec.timeout) or self.settings.timeout
        job.progress.deadline = min(started + timeout, job.envelope.deadline)
        self.calls_in_flight += 1
        try:
            with tracing.executing(job.call, job.function.name if job.function else None):
                result = await self._settle(job)
                tracing.note("toolrelay.outcome", result.outcome, is_error=result.is_error)
        finally:
            self.calls_in_flight -= 1
        for listener in self.on_finished:
            listener(job, result.outcome, time.monotonic() - started)
        return self._unless_ignored(job, result)

    async def _settle(self, job: Job) -> Result:
        if isinstance(job.state, CallFailed):
            return _failed(job, job.state)
        if self._ledger and _belongs_in_ledger(job, job.state):
            return await self._send_once(job, job.state, self._ledger)
        return await self._send(job, job.state)

    async def _send_once(self, job: Job, prepared: Prepared, ledger: Ledger) -> Result:
        key = job.key(prepared)
        try:
            # A ledger may have lost its records, so finding none never makes a redelivered write safe to send.
            claim = await ledger.claim(key, job.progress, only_look=job.envelope.redelivered)
        except CallFailed as failure:
            return _failed(job, failure)
        if isinstance(claim, Result):
            return claim
        result = await self._send(job, prepared)
        if claim:
            await (ledger.store(claim, result) if job.progress.requests_sent else ledger.release(claim))
        return result

    async def _send(self, job: Job, prepared: Prepared) -> Result:
        try:
            _require_sendable(job, prepared)
            _add_call_headers(job, prepared)
            return await self.caller.call(prepared, job.progress, self._log.observer(job, prepared.guard))
        except CallFailed as failure:
            job.progress.in_doubt |= failure.leaves_doubt
            return _failed(job, failure)
        except Exception as bug:
            job.progress.in_doubt |= job.progress.requests_sent > 0
            return _failed(job, report_bug(bug))

    def _unless_ignored(self, job: Job, result: Result) -> Result:
        if result.outcome in _NEVER_IGNORED:
            return result
        spec = job.function and job.function.spec
        on_error = spec.on_error if spec and spec.on_error is not OnError.DEFAULT else self.settings.on_error
        if on_error is not OnError.IGNORE:
            return result
        fallback = spec.fallback if spec else {"ignored": True}
        return Result(result.outcome, fallback if isinstance(fallback, str) else exactjson.text(fallback))


def _groups(jobs: list[Job]) -> Iterator[list[Job]]:
    """Neighbouring reads go together. A refused call sends nothing, so it does not part them."""
    group: list[Job] = []
    for job in jobs:
        if job.runs_alone:
            yield from filter(None, (group, [job]))
            group = []
        else:
            group.append(job)
    if group:
        yield group


def _belongs_in_ledger(job: Job, prepared: Prepared) -> bool:
    function = prepared.function
    return function.is_write and bool(job.envelope.message_id) and not function.spec.idempotency_header


def _require_sendable(job: Job, prepared: Prepared) -> None:
    function, envelope = prepared.function, job.envelope
    if envelope.redelivered and function.is_write and not (function.spec.idempotency_header and envelope.message_id):
        raise CallFailed(Outcome.OUTCOME_UNKNOWN, _REDELIVERED)
    if time.monotonic() >= envelope.deadline:
        raise CallFailed(Outcome.EXPIRED, _EXPIRED)


def _add_call_headers(job: Job, prepared: Prepared) -> None:
    if header := prepared.function.spec.idempotency_header:
        prepared.request.headers[header] = job.key(prepared)
    if job.envelope.traceparent:
        prepared.request.headers["traceparent"] = job.envelope.traceparent


def _failed(job: Job, failure: CallFailed) -> Result:
    """The one place where doubt about a write overrides whatever else went wrong."""
    if job.progress.in_doubt and job.may_be_a_write:
        again = "On its second delivery: " if job.envelope.redelivered and failure.message != _REDELIVERED else ""
        details = {key: failure.details.get(key) for key in ("status", "body")}
        failure = CallFailed(Outcome.OUTCOME_UNKNOWN, f"{CHECK_FIRST} {again}{failure.message}", **details)
    return error_result(failure, job.function.spec.response.max_bytes if job.function else DEFAULT_MAX_BYTES)
