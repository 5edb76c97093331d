"""What an executor tells a console: its calls, who waits and why, and its open breakers."""

import asyncio
import time
from collections import Counter
from typing import Self

import msgspec

from toolrelay.catalog.inspection import Inspection
from toolrelay.core import logs
from toolrelay.execution.executor import Executor
from toolrelay.execution.scheduling.scheduler import Ticket
from toolrelay.telemetry.tally import CallTally, Counts

REPORT_INTERVAL = 0.5

_MAX_ROWS = 50
_NO_SLOT = "the worker is full, and others have their turn"


class Waiting(msgspec.Struct, frozen=True):
    """Calls that wait in memory for the same reason. No host is named, since one may be a secret."""

    api: str | None
    """The function, if it belongs to no API."""
    tenant: str | None
    """Else the user."""
    reason: str
    calls: int


class OpenBreaker(msgspec.Struct, frozen=True):
    """A circuit breaker that is open."""

    function: str
    tenant: str | None
    is_blip: bool
    """Its calls still wait, and are not yet refused."""


class Report(msgspec.Struct):
    """One executor's state, and its calls since its last report."""

    worker: str
    time: float
    revision: str
    """Of its catalog."""
    functions: int
    """The active ones."""
    running: int
    concurrency: int
    waiting_calls: int
    waiting: list[Waiting]
    breakers: list[OpenBreaker]
    counts: dict[int, Counts]
    lines: list[msgspec.Raw]


class Reporter:
    """The source of an executor's reports. Calls are counted only inside `with`."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._tally = CallTally(executor.settings.log_level)
        self._inspection: Inspection | None = None

    def __enter__(self) -> Self:
        self._executor.hooks.append(self._tally)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._executor.hooks.remove(self._tally)

    async def inspection(self) -> Inspection:
        """Made once for each version of the catalog and the secrets."""
        folder, secrets, last = self._executor.catalog, self._executor.secrets.current, self._inspection
        if last and last.catalog is folder.current and last.secrets is secrets:
            return last
        self._inspection = await asyncio.to_thread(Inspection, folder, secrets)
        return self._inspection

    async def report(self) -> Report:
        inspection, executor = await self.inspection(), self._executor
        counts, lines = self._tally.take()
        return Report(
            worker=logs.WORKER,
            time=time.time(),
            revision=inspection.revision,
            functions=inspection.active_count,
            running=executor.calls_in_flight,
            concurrency=executor.settings.concurrency,
            waiting_calls=executor.scheduling.room.scheduler.waiting,
            waiting=self._waiting(),
            breakers=self._open_breakers(),
            counts=counts,
            lines=lines,
        )

    def _waiting(self) -> list[Waiting]:
        calls: Counter[tuple[str | None, str | None, str]] = Counter()
        for first, length, gate in self._executor.scheduling.room.scheduler.lines():
            calls[self._api_of(first), _owner_of(first), gate.reason if gate else _NO_SLOT] += length
        return [Waiting(*row, count) for row, count in calls.most_common(_MAX_ROWS)]

    def _api_of(self, ticket: Ticket) -> str | None:
        """None for a message that waits before it is read."""
        name = ticket.keys[-1]
        entry = self._executor.catalog.current.by_name.get(name) if isinstance(name, str) else None
        return (entry.api or entry.name) if entry else None

    def _open_breakers(self) -> list[OpenBreaker]:
        found, now = [], time.monotonic()
        for circuit, breaker in self._executor.scheduling.limits.breakers.items():
            if breaker.is_open and isinstance(circuit, tuple):
                function, _host, owner = circuit  # With no actor, the owner is a tuple of credentials.
                found.append(OpenBreaker(function, owner if isinstance(owner, str) else None, breaker.is_blip(now)))
        return found[:_MAX_ROWS]


def _owner_of(ticket: Ticket) -> str | None:
    match ticket.keys[0]:
        case (str(owner), *_):
            return owner
    return None
