"""From a call to its outcome. The worker and every other way to run a function go through here."""

import asyncio
import time
from collections.abc import Iterator, Mapping

from toolrelay.backends.base import Backend, Invocation
from toolrelay.catalog.catalog import CatalogFolder
from toolrelay.core import exactjson
from toolrelay.core.calls import Call, Envelope
from toolrelay.core.cancellations import Cancellations
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.core.response_budget import Lease, ResponseBudget
from toolrelay.core.settings import OnError, Settings
from toolrelay.credentials.secrets import SecretStore
from toolrelay.execution import access
from toolrelay.execution.admission import admit, report_bug
from toolrelay.execution.claims import Claims
from toolrelay.execution.jobs import REDELIVERED, Job, mark_later_changes
from toolrelay.execution.scheduling.limits import Limits
from toolrelay.functions.function import Function
from toolrelay.functions.preparation import Prepared
from toolrelay.functions.target import Target
from toolrelay.telemetry import tracing
from toolrelay.telemetry.call_log import CallLog
from toolrelay.telemetry.call_spans import CallSpans
from toolrelay.telemetry.hooks import Hooks

_NEVER_IGNORED = (Outcome.OK, Outcome.OUTCOME_UNKNOWN, Outcome.APPROVAL_REQUIRED, Outcome.DECLINED, Outcome.CANCELLED)
_EXPIRED = "The message's deadline passed before this call could start, so it was not sent."


class Executor:
    """Runs turns: admits their calls, keeps their order, and hands each to its back end."""

    def __init__(
        self,
        settings: Settings,
        catalog: CatalogFolder,
        secrets: SecretStore,
        backends: Mapping[type[Target], Backend],
        limits: Limits,
        claims: Claims | None,
    ) -> None:
        self.settings = settings
        self.catalog = catalog
        self.secrets = secrets
        self.limits = limits
        self.cancellations = Cancellations()
        self._backends = backends
        self._claims = claims
        self._log = CallLog(settings.log_level)
        self.hooks = Hooks([self._log, CallSpans()] if tracing.is_on() else [self._log])
        self.calls_in_flight = 0
        self.responses = ResponseBudget(settings.memory * 2**20 // 2)
        # A backlog of large turns would otherwise open a socket for every read in every one of them.
        self._side_by_side = asyncio.Semaphore(max(2 * settings.concurrency, 128))

    def offered(self, *filters: tuple[str, ...] | None) -> list[Function]:
        """The functions that a call could reach now."""
        secrets = self.secrets.current.values
        active = self.catalog.current.active.items()
        return [each for name, each in active if access.is_offered(name, each, *filters) and not each.unset(secrets)]

    def admit(self, calls: list[Call], envelope: Envelope) -> list[Job]:
        return admit(calls, envelope, self.catalog.current, self.secrets.current)

    async def run_turn(self, calls: list[Call], envelope: Envelope) -> list[CallResult]:
        """One result for each call, in order. Never raises."""
        jobs = self.admit(calls, envelope)
        if len(jobs) > 1:
            mark_later_changes(jobs)
        if self._claims is None:
            return await self._run_in_order(jobs)
        with self._claims.covering(jobs):
            return await self._run_in_order(jobs)

    def note_lost_messages(self) -> None:
        """To be called when `owns_delivery` has turned false for turns in hand."""
        if self._claims:
            self._claims.note_unstarted()

    async def _run_in_order(self, jobs: list[Job]) -> list[CallResult]:
        results = []
        for group in _groups(jobs):
            if len(group) == 1:
                results.append(await self._run(group[0]))
            else:
                results += await asyncio.gather(*map(self._run_beside_others, group))
        return results

    async def _run_beside_others(self, job: Job) -> CallResult:
        async with self._side_by_side:
            return await self._run(job)

    async def _run(self, job: Job) -> CallResult:
        started = time.monotonic()
        timeout = (job.function and job.function.spec.timeout) or self.settings.timeout
        job.send_state.deadline = min(started + timeout, job.envelope.deadline)
        job.send_state.latest_deadline = job.envelope.deadline
        lease = job.send_state.lease = Lease(self.responses)
        self.calls_in_flight += 1
        self.hooks.call_started(job)
        try:
            result = await self._settle(job)
        except asyncio.CancelledError:
            self.hooks.call_finished(job, job.cancelled_result(), time.monotonic() - started)
            raise
        finally:
            self.calls_in_flight -= 1
            lease.release()
        self.hooks.call_finished(job, result, time.monotonic() - started)
        return self._unless_ignored(job, result)

    async def _settle(self, job: Job) -> CallResult:
        if isinstance(prepared := job.state, CallFailed):
            return job.failed_result(prepared)
        if self._claims and job in self._claims:
            try:
                return await self._claims.send_once(job, prepared, lambda: self._send(job, prepared))
            except CallFailed as failure:
                return job.failed_result(failure)
        if job.envelope.redelivered and not job.may_run_again:
            return job.failed_result(CallFailed(Outcome.OUTCOME_UNKNOWN, REDELIVERED))
        return await self._send(job, prepared)

    async def _send(self, job: Job, prepared: Prepared) -> CallResult:
        try:
            if time.monotonic() >= job.envelope.deadline:
                raise CallFailed(Outcome.EXPIRED, _EXPIRED)
            target = prepared.function.target
            key = job.key(prepared) if target.is_keyed else None
            log = self._log.detailed_logger(job)
            invocation = Invocation(prepared, job.send_state, self.limits.throttle, key, job.envelope.traceparent, log)
            return await self.limits.run(self._backends[type(target)], invocation)
        except CallFailed as failure:
            return job.failed_result(failure)
        except Exception as bug:
            job.send_state.in_doubt |= job.send_state.requests_sent > 0
            return job.failed_result(report_bug(bug))

    def _unless_ignored(self, job: Job, result: CallResult) -> CallResult:
        if result.outcome in _NEVER_IGNORED:
            return result
        spec = job.function and job.function.spec
        on_error = spec.on_error if spec and spec.on_error is not OnError.DEFAULT else self.settings.on_error
        if on_error is not OnError.IGNORE:
            return result
        fallback = spec.fallback if spec else {"ignored": True}
        return CallResult(result.outcome, fallback if isinstance(fallback, str) else exactjson.text(fallback))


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
