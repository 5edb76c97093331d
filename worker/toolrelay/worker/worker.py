"""The worker's main loop."""

import asyncio
import random

from toolrelay.amqp.connection import BROKER_ERRORS, open_connection
from toolrelay.amqp.errors import describe_error
from toolrelay.amqp.topology import Queues
from toolrelay.core import logs
from toolrelay.core.settings import without_password
from toolrelay.execution.executor import Executor
from toolrelay.execution.runtime import watch_catalog
from toolrelay.worker.connections import ConnectionsServer
from toolrelay.worker.control import ControlListener
from toolrelay.worker.recovery import ParkingRecord
from toolrelay.worker.session import Session
from toolrelay.worker.task_pool import Spawn

_MIN_RECONNECT_DELAY = 0.2
_MAX_RECONNECT_DELAY = 5.0


class Worker:
    """A consumer of the call queue that reconnects, one `Session` after another, until it is stopped."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._settings = executor.settings
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._session: Session | None = None
        self.parking = ParkingRecord(Queues(self._settings.queue))
        self._control = ControlListener(executor)

    @property
    def is_consuming(self) -> bool:
        return self._session is not None and self._session.is_consuming

    def stop(self) -> None:
        """Ends the intake. What the worker holds is still finished and answered."""
        if not self._stopping.done():
            logs.logger().info(
                "worker.stopping", note="Finishing the calls in progress. A second signal exits at once."
            )
            self._stopping.set_result(None)

    async def run(self) -> None:
        """Leaves the group only when every call has ended. A task that dies takes the worker with it."""
        async with asyncio.TaskGroup() as tasks:
            reloading = tasks.create_task(watch_catalog(self._executor), name="watch the catalog")
            serving = tasks.create_task(self._serve_until_stopped(tasks.create_task), name="serve the queue")
            connections = ConnectionsServer(self._settings, self._executor.connector)
            tasks.create_task(connections.run(self._stopping), name="serve the connections queue")
            await self._stopping
            if self._session is None:
                serving.cancel()  # Still connecting, which may take long, with no message held.
            await asyncio.wait([serving])
            reloading.cancel()
        logs.logger().info("worker.stopped")

    async def _serve_until_stopped(self, spawn: Spawn) -> None:
        delay = _MIN_RECONNECT_DELAY
        while not self._stopping.done():
            try:
                await self._serve(spawn)
            except BROKER_ERRORS as error:
                was_ready = self._session is not None and self._session.was_ready
                self._session = None
                delay = _MIN_RECONNECT_DELAY if was_ready else min(delay * 2, _MAX_RECONNECT_DELAY)
                logs.logger().error(
                    "broker.lost" if was_ready else "broker.unreachable",
                    url=without_password(self._settings.amqp_url),
                    cause=describe_error(error),
                    retry_in_s=delay,
                )
                await asyncio.wait([self._stopping], timeout=delay * random.uniform(0.5, 1))

    async def _serve(self, spawn: Spawn) -> None:
        url, ca_file = self._settings.amqp_url, self._settings.ca_file
        async with (
            open_connection(url, ca_file, "replies") as publishing,
            open_connection(url, ca_file, "calls", confirms=False) as consuming,
        ):
            await self._control.start(spawn, until=consuming.lost)
            self._session = Session(self._executor, consuming, publishing, spawn, self.parking)
            await self._session.serve(self._stopping)
