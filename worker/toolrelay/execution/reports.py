"""What an executor tells a console: its calls, who waits and why, and its open breakers."""

import asyncio
import heapq
import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Self

import msgspec

from toolrelay.catalog.inspection import Inspection
from toolrelay.core import logs
from toolrelay.execution.executor import Executor
from toolrelay.execution.scheduling.scheduler import Ticket
from toolrelay.telemetry.tally import CallTally, Counts

REPORT_INTERVAL = 0.5
PROCESS = secrets.token_hex(8)
"""Tells this process from all others. Containers may share a host's name and a process id."""

_MAX_ROWS = 50
_MAX_NAMED_FUNCTIONS = 3
_NO_SLOT = "the worker is full, and others have their turn"


class Waiting(msgspec.Struct):
    """Calls that wait in memory for the same reason. No host is named, since one may be a secret."""

    api: str | None
    """The function, if it belongs to no API."""
    tenant: str | None
    """Else the user."""
    reason: str
    calls: int
    functions: list[str]
    """The first few."""


def merge_waiting(rows: Iterable[Waiting]) -> list[Waiting]:
    """One row for each API, tenant and reason, with the longest lines first."""
    merged: dict[tuple[str | None, str | None, str], Waiting] = {}
    for row in rows:
        key = row.api, row.tenant, row.reason
        total = merged.setdefault(key, Waiting(*key, 0, []))
        total.calls += row.calls
        total.functions = sorted({*total.functions, *row.functions})[:_MAX_NAMED_FUNCTIONS]
    return heapq.nlargest(_MAX_ROWS, merged.values(), key=lambda row: row.calls)


class OpenBreaker(msgspec.Struct):
    """A circuit breaker that is open."""

    function: str
    tenant: str | None
    is_blip: bool
    """Its calls still wait, and are not yet refused."""


class Report(msgspec.Struct):
    """One executor's state, and its calls since its last report."""

    process: str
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
        self._tally = CallTally(executor.hooks)
        self._inspection: Inspection | None = None
        self._inspecting = asyncio.Lock()

    def __enter__(self) -> Self:
        self._tally.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._tally.stop()

    async def inspection(self) -> Inspection:
        """Made once for each version of the catalog and the secrets."""
        async with self._inspecting:
            folder, secrets, last = self._executor.catalog, self._executor.secrets.current, self._inspection
            if not (last and last.catalog is folder.current and last.secrets is secrets):
                last = self._inspection = await asyncio.to_thread(Inspection, folder, secrets)
            return last

    async def report(self) -> Report:
        inspection, executor = await self.inspection(), self._executor
        counts, lines = self._tally.take()
        return Report(
            process=PROCESS,
            worker=logs.WORKER,
            time=time.time(),
            revision=inspection.revision,
            functions=inspection.active_count,
            running=executor.calls_in_flight,
            concurrency=executor.settings.concurrency,
            waiting_calls=executor.scheduling.room.scheduler.waiting_calls,
            waiting=merge_waiting(self._waiting()),
            breakers=self._open_breakers(),
            counts=counts,
            lines=lines,
        )

    def _waiting(self) -> Iterator[Waiting]:
        by_name = self._executor.catalog.current.by_name
        for first, length, gate in self._executor.scheduling.room.scheduler.lines():
            name, reason = first.keys[-1], gate.reason if gate else _NO_SLOT
            if isinstance(name, str):
                api = by_name[name].api if name in by_name else None
                yield Waiting(api or name, _owner_of(first), reason, length, [name])
            else:  # It waits for memory, before it is read.
                yield Waiting(None, _owner_of(first), reason, length, [])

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
