"""A worker's answers to the consoles that watch it."""

import asyncio
import time
from typing import Any

import msgspec

from toolrelay.amqp.connection import BROKER_ERRORS, broker_request, open_connection
from toolrelay.amqp.errors import describe_error
from toolrelay.amqp.message import Delivery, Properties
from toolrelay.amqp.publisher import TRANSIENT, Publisher
from toolrelay.amqp.topology import Queues
from toolrelay.amqp.watching import INSPECT, REPORT, WATCH_SECONDS, Inspect, read_request
from toolrelay.core import logs
from toolrelay.execution.executor import Executor
from toolrelay.execution.reports import PROCESS, REPORT_INTERVAL, Reporter
from toolrelay.worker.task_pool import Spawn

_MAX_CONSOLES = 16
_MAX_QUESTIONS = 64
_CONFIRM_TIMEOUT = 5
_RETRY_DELAY = 2


class Watchers:
    """The consoles that watch this worker. With none, there is no hook, no task and no connection.

    Reports have a connection of their own, since an alarm blocks one that publishes.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._queues = Queues(executor.settings.queue)
        self._lapses_at: dict[str, float] = {}
        self._questions: asyncio.Queue[tuple[str, str | None, Inspect]] = asyncio.Queue(_MAX_QUESTIONS)
        self._task: asyncio.Task[None] | None = None

    def handle(self, delivery: Delivery, spawn: Spawn, until: asyncio.Future[str]) -> None:
        """Takes a `watch` or an `inspect`. Raises `InvalidMessage`."""
        queue, request = read_request(delivery, self._queues)
        if isinstance(request, Inspect):
            if request.process == PROCESS and not self._questions.full():
                self._questions.put_nowait((queue, delivery.properties.correlation_id, request))
        elif request.process != PROCESS and (queue in self._lapses_at or len(self._consoles()) < _MAX_CONSOLES):
            self._lapses_at[queue] = time.monotonic() + WATCH_SECONDS
            if not until.done() and (self._task is None or self._task.done()):
                self._task = spawn(self._serve(until))

    def _consoles(self) -> list[str]:
        now = time.monotonic()
        self._lapses_at = {queue: moment for queue, moment in self._lapses_at.items() if moment > now}
        return list(self._lapses_at)

    async def _serve(self, until: asyncio.Future[str]) -> None:
        settings = self._executor.settings
        try:
            with Reporter(self._executor) as reporter:
                async with (
                    open_connection(settings.amqp_url, settings.ca_file, "reports") as connection,
                    asyncio.TaskGroup() as tasks,
                ):
                    publisher = Publisher(connection)
                    answering = tasks.create_task(self._keep_answering(publisher, reporter))
                    await self._keep_reporting(publisher, reporter, until)
                    answering.cancel()
        except* BROKER_ERRORS as errors:
            note = "A console misses this worker's calls until it can report again."
            logs.logger().warning("control.lost", cause=describe_error(errors.exceptions[0]), note=note)
        except* Exception as bugs:  # Being watched must never stop a worker.
            logs.logger().error("message.bug", **logs.describe_bug(bugs.exceptions[0]))
        else:
            return
        await asyncio.wait([until], timeout=_RETRY_DELAY)

    async def _keep_reporting(self, publisher: Publisher, reporter: Reporter, until: asyncio.Future[str]) -> None:
        """A worker that stops reports once more, so that its last calls are counted."""
        while consoles := self._consoles():
            is_last = until.done()
            await self._send(publisher, consoles, await reporter.report(), Properties(message_type=REPORT))
            if is_last:
                return
            await asyncio.wait([until], timeout=REPORT_INTERVAL)

    async def _keep_answering(self, publisher: Publisher, reporter: Reporter) -> None:
        """Beside the reports: a busy worker is slow to list a large catalog, and must not look dead meanwhile."""
        while True:
            queue, correlation_id, question = await self._questions.get()
            answer = await asyncio.to_thread((await reporter.inspection()).answer, question.function)
            properties = Properties(message_type=INSPECT, correlation_id=correlation_id)
            await self._send(publisher, [queue], answer, properties)

    async def _send(self, publisher: Publisher, queues: list[str], value: Any, properties: Properties) -> None:
        body = msgspec.json.encode(value)
        async with broker_request(_CONFIRM_TIMEOUT):
            for queue in queues:
                if not await publisher.publish(queue, body, properties, TRANSIENT):
                    self._lapses_at.pop(queue, None)  # It ended with its console.
