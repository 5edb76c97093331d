"""The status of the queues: their depths and consumers. Nothing is declared or removed."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from toolrelay.admin.browser import browse
from toolrelay.admin.tables import table
from toolrelay.amqp.connection import AmqpConnection
from toolrelay.amqp.errors import connect_for_command
from toolrelay.amqp.topology import AccessRefused, QueueNotFound, Queues, QueueUnavailable, depth
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings

_LEADER_TIMEOUT = 5


@dataclass(frozen=True)
class QueueStatus:
    """The depth and consumer count of one queue."""

    name: str
    exists: bool
    waiting: int | None = None
    """None if the queue is missing or does not answer."""
    consumers: int | None = None


@dataclass(frozen=True)
class Status:
    """The status of all the queues at one moment, or the error that kept it from being read."""

    queues: dict[str, QueueStatus] = field(default_factory=dict)
    """Under `calls`, `results` and `dead`. Empty if the broker could not be asked."""
    error: str | None = None
    parked: int | None = None
    """How many of the waiting calls are in the waiting queues. None if there are no such queues."""
    is_parked_hidden: bool = False
    """The broker's user may not look at those queues."""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def missing(self) -> list[str]:
        return [queue.name for queue in self.queues.values() if not queue.exists]

    @property
    def unavailable(self) -> list[str]:
        return [queue.name for queue in self.queues.values() if queue.exists and queue.waiting is None]

    def as_json(self) -> dict[str, Any]:
        queues = {role: asdict(queue) for role, queue in self.queues.items()}
        parked = {} if self.parked is None else {"parked": self.parked}
        return {"time": f"{self.time:%Y-%m-%dT%H:%M:%SZ}", **({"error": self.error} if self.error else queues | parked)}

    def as_text(self) -> str:
        if self.error:
            return self.error
        words = dict.fromkeys(self.missing, "missing") | dict.fromkeys(self.unavailable, "unknown")
        rows = [(each.name, words.get(each.name, each.waiting), each.consumers) for each in self.queues.values()]
        lines, notes = table(("Queue", "Waiting", "Consumers"), rows, numeric=range(1, 3)), self._notes()
        return "\n".join([*lines, "", *notes] if notes else lines)

    def _notes(self) -> list[str]:
        notes = []
        if self.missing:
            notes.append(
                f"Missing: {', '.join(self.missing)}. A worker declares its queues when it starts. "
                "Start one, or check --queue and the URL's virtual host."
            )
        if self.unavailable:
            notes.append(f"Slow or without a leader: {', '.join(self.unavailable)}. Check the broker's nodes.")
        waiting_queues = f"{self.queues['calls'].name}.waiting.*"
        if self.parked:
            notes.append(f"Waiting includes {self.parked:,} parked in {waiting_queues}.")
        if self.is_parked_hidden:
            notes.append(f"Parked calls are not counted: this user needs the permission to configure {waiting_queues}.")
        if self.queues["calls"].consumers == 0:
            notes.append("No worker is consuming. Start one with `toolrelay run`.")
        if self.queues["dead"].waiting:
            notes.append("There are dead messages. `toolrelay dead list` says why.")
        return notes


async def read_status(settings: Settings) -> Status:
    async with connect_for_command(settings, "status") as connection:
        return await _read_queues(connection, settings)


async def watch_status(settings: Settings, seconds: float) -> AsyncGenerator[Status]:
    """Goes on for ever. While the broker is away, each status says why."""
    while True:
        try:
            async with connect_for_command(settings, "status") as connection:
                while connection.is_alive():
                    yield await _read_queues(connection, settings)
                    await asyncio.sleep(seconds)
        except ToolrelayError as error:
            yield Status(error=str(error))
            await asyncio.sleep(seconds)


async def _read_queues(connection: AmqpConnection, settings: Settings) -> Status:
    queues = Queues(settings.queue)
    names = {"calls": queues.calls, "results": queues.results, "dead": queues.dead}
    found = {role: await _read_queue(connection, name) for role, name in names.items()}
    idle = [role for role, queue in found.items() if (queue.waiting, queue.consumers) == (0, 0)]
    if "dead" in idle and not await _dead_queue_has_leader(settings):
        found |= {role: replace(found[role], waiting=None, consumers=None) for role in idle}
    try:
        waiting_queues = [await _read_queue(connection, name) for name in queues.waiting]
    except AccessRefused:
        return Status(found, is_parked_hidden=True)
    return _with_parked(found, [queue.waiting for queue in waiting_queues if queue.exists])


def _with_parked(found: dict[str, QueueStatus], depths: list[int | None]) -> Status:
    """The waiting queues count as the call queue, so its depth is unknown if one of theirs is."""
    calls = found["calls"]
    if not depths or calls.waiting is None:
        return Status(found)
    if None in depths:
        return Status(found | {"calls": replace(calls, waiting=None)})
    parked = sum(filter(None, depths))
    return Status(found | {"calls": replace(calls, waiting=calls.waiting + parked)}, parked=parked)


async def _read_queue(connection: AmqpConnection, name: str) -> QueueStatus:
    try:
        return QueueStatus(name, True, *await depth(connection, name))
    except QueueUnavailable:
        return QueueStatus(name, exists=True)
    except QueueNotFound:
        return QueueStatus(name, exists=False)


async def _dead_queue_has_leader(settings: Settings) -> bool:
    """Only subscribing tells an empty queue from one with no leader. On the call queue, that could take a call."""
    try:
        async with asyncio.timeout(_LEADER_TIMEOUT), browse(settings) as browser:
            await browser.count()
    except TimeoutError:
        return False
    except ToolrelayError as error:
        return "ACCESS_REFUSED" in str(error)  # A user who may not subscribe has to believe the counts.
    return True
