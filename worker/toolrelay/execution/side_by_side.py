"""Runs the neighbouring reads of a turn."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable

from toolrelay.core.outcomes import CallResult
from toolrelay.execution.jobs import Job
from toolrelay.execution.scheduling.limits import Route
from toolrelay.execution.starter import TurnStarter, route_of

Line = deque[Job]
"""Calls on one route that have not started. While there are any, the call before them waits with a ticket."""


class SideBySide:
    """Starts as many of the calls as there are slots for. Each of the rest gets a slot later, or follows a call.

    To follow is to take over the slot and the task of a call that has ended, which costs far less than to wait.
    """

    def __init__(self, jobs: list[Job], starter: TurnStarter, run: Callable[[Job], Awaitable[CallResult]]) -> None:
        self._jobs, self._starter, self._run = jobs, starter, run
        self._tasks = asyncio.TaskGroup()
        self._results: dict[Job, CallResult] = {}

    async def run(self, has_to_start: Callable[[Job], bool]) -> list[CallResult]:
        """The first call runs in this task, and in the turn's own slot."""
        first, *others = self._jobs
        lines: defaultdict[Route, Line] = defaultdict(deque)
        async with self._tasks:
            for job in others:
                if has_to_start(job):
                    lines[route_of(job)].append(job)
                else:
                    self._tasks.create_task(self._run_with_followers(job, deque()))
            for route, line in lines.items():
                self._spread(route, line)
            if has_to_start(first):
                await self._starter.start_next(first, is_beside_others=False)
            await self._run_with_followers(first, lines[first.permit.route] if first.permit else deque())
        return [self._results[job] for job in self._jobs]

    def _spread(self, route: Route, line: Line) -> None:
        """Gives each call a task, up to the first that can wait for the rest."""
        while line:
            job = line.popleft()
            if self._starter.try_start_beside(job, route):
                self._tasks.create_task(self._run_with_followers(job, line))
            elif self._starter.is_only_short_of_slots(route):
                self._tasks.create_task(self._wait_and_run(job, route, line))
                return
            else:
                self._tasks.create_task(self._wait_and_run(job, route, deque()))

    async def _wait_and_run(self, job: Job, route: Route, line: Line) -> None:
        await self._starter.start_next(job, line, is_beside_others=True)
        self._spread(route, line)
        await self._run_with_followers(job, line)

    async def _run_with_followers(self, job: Job, line: Line) -> None:
        while True:
            self._results[job] = await self._run(job)
            for other in self._jobs:
                if other.task and other.function is not job.function:
                    self._starter.count_for(other)
                    break
            if not (line and self._starter.try_follow(line[0], job)):
                return
            job = line.popleft()
