"""Takes the calls of one turn through the scheduler."""

import asyncio
import time
from collections.abc import Iterable, Sized

from toolrelay.core.outcomes import CANCELLED, CallFailed
from toolrelay.execution.jobs import Job
from toolrelay.execution.scheduling.limits import Route
from toolrelay.execution.scheduling.permits import Permit, Scheduling
from toolrelay.execution.scheduling.shares import ShareKeys, Shares, Slot
from toolrelay.functions.preparation import Prepared


class TurnStarter:
    """Holds a turn's slot, from its first call's start to its end. Until then, the turn may be parked."""

    __slots__ = ("_jobs", "_scheduling", "_slot")

    def __init__(self, scheduling: Scheduling, jobs: list[Job]) -> None:
        self._scheduling, self._jobs = scheduling, jobs
        self._slot: Slot | None = None

    async def start_first(self, sendable: Iterable[Job]) -> None:
        """Starts the first of these calls that is not refused. Raises `Park`."""
        for job in sendable:
            if waiting := self._try_start(job, route_of(job), self._scheduling.turns):
                await self._wait(job, waiting, self._scheduling.turns)
            if job.permit:
                self._slot, job.permit.slot = job.permit.slot, None
                return

    async def start_next(self, job: Job, behind: Sized = (), *, is_beside_others: bool) -> None:
        shares = self._scheduling.side_by_side if is_beside_others else None
        if waiting := self._try_start(job, route_of(job), shares):
            await self._wait(job, waiting, shares, behind)

    def try_start_beside(self, job: Job, route: Route) -> bool:
        """False if it would have to wait."""
        return not self._try_start(job, route, self._scheduling.side_by_side)

    def try_follow(self, job: Job, ended: Job) -> bool:
        """Starts it in the place of a call on the same route that has just ended, if that is fair."""
        if ended.permit and not job.envelope.is_cancelled:
            job.permit = ended.permit.try_pass_on(job.send_state)
        return job.permit is not None

    def is_only_short_of_slots(self, route: Route) -> bool:
        """Else the scheduler has to see every call that waits: to refuse it in time, or to give it its share."""
        scheduling = self._scheduling
        return not (scheduling.limits.gates(route, time.monotonic()) or scheduling.has_rivals(route))

    def count_for(self, job: Job) -> None:
        """The turn's slot now counts towards this call's API and function."""
        if self._slot and isinstance(job.state, Prepared):
            self._scheduling.turns.move(self._slot, route_of(job).share_keys)
            self._scheduling.room.wake()

    def cancel(self) -> None:
        for job in self._jobs:
            job.cancel()

    def release(self) -> None:
        for job in self._jobs:
            if job.permit:
                job.permit.release()
                job.permit = job.send_state.on_first_byte = None
        if self._slot:
            self._scheduling.release(self._scheduling.turns, self._slot)

    def _try_start(self, job: Job, route: Route, shares: Shares | None) -> Permit | None:
        """Gives the job its `permit` or its `refusal`, or else returns the permit that has to wait."""
        if (envelope := job.envelope).is_cancelled:
            job.refusal = CANCELLED
            return None
        permit = Permit(self._scheduling, route, envelope, job.send_state)
        needs_a_ticket = shares is self._scheduling.turns and (
            envelope.was_parked
            or self._scheduling.room.max_overtaken is not None
            or (len(self._jobs) > 1 and self._is_mixed_and_crowded())
        )
        if needs_a_ticket or not permit.try_start(shares):
            return permit
        job.permit = permit
        return None

    async def _wait(self, job: Job, permit: Permit, shares: Shares | None, behind: Sized = ()) -> None:
        is_first = shares is self._scheduling.turns
        later = self._share_keys() if is_first else frozenset()
        job.task = asyncio.current_task()
        try:
            job.send_state.require_delivery()
            await permit.start(shares, later, behind, is_first=is_first)
            job.permit = permit
        except CallFailed as refusal:
            job.refusal = refusal
        except asyncio.CancelledError:
            if not job.absorb_cancellation():
                raise
            job.refusal = CANCELLED
        finally:
            job.task = None

    def _share_keys(self) -> frozenset[ShareKeys]:
        return frozenset(route_of(job).share_keys for job in self._jobs if isinstance(job.state, Prepared))

    def _is_mixed_and_crowded(self) -> bool:
        turns, jobs = self._scheduling.turns, self._jobs
        return turns.running >= turns.capacity and any(job.function is not jobs[0].function for job in jobs)


def route_of(job: Job) -> Route:
    assert isinstance(job.state, Prepared)
    function, redactor = job.state.function, job.state.redactor
    destination = function.target.destination(job.state.request)
    return Route(function, destination, job.envelope.actor, redactor.used + redactor.per_call)
