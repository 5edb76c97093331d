"""The worker: one session after another, until it is told to stop."""

import asyncio
import random

from toolrelay.amqp.connection import BROKER_FAULTS, open_link
from toolrelay.amqp.errors import describe_fault
from toolrelay.core import logs
from toolrelay.core.settings import without_password
from toolrelay.execution.executor import Executor
from toolrelay.execution.runtime import watch_catalog
from toolrelay.worker.session import Session, Spawn

_FIRST_PAUSE = 0.2
_MAX_PAUSE = 5.0


class Worker:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._settings = executor.settings
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._session: Session | None = None

    @property
    def is_consuming(self) -> bool:
        return self._session is not None and self._session.is_consuming

    def stop(self) -> None:
        """Ends the intake. What the worker holds is still finished and answered."""
        if not self._stopping.done():
            logs.logger().info("worker.stopping", note="Finishing the calls in hand. A second signal exits at once.")
            self._stopping.set_result(None)

    async def run(self) -> None:
        """Leaves the group only when every call has ended. A task that dies takes the worker with it."""
        async with asyncio.TaskGroup() as tasks:
            reloading = tasks.create_task(watch_catalog(self._executor), name="keep functions and secrets fresh")
            serving = tasks.create_task(self._serve_until_stopped(tasks.create_task), name="serve the queue")
            await self._stopping
            if self._session is None:
                serving.cancel()  # Still connecting, which may take long, with nothing in hand.
            await asyncio.wait([serving])
            reloading.cancel()
        logs.logger().info("worker.stopped")

    async def _serve_until_stopped(self, spawn: Spawn) -> None:
        pause = _FIRST_PAUSE
        while not self._stopping.done():
            try:
                await self._serve(spawn)
            except BROKER_FAULTS as fault:
                was_ready = self._session is not None and self._session.was_ready
                self._session = None
                pause = _FIRST_PAUSE if was_ready else min(pause * 2, _MAX_PAUSE)
                logs.logger().error(
                    "broker.lost" if was_ready else "broker.unreachable",
                    url=without_password(self._settings.amqp_url),
                    cause=describe_fault(fault),
                    retry_in_s=pause,
                )
                await asyncio.wait([self._stopping], timeout=pause * random.uniform(0.5, 1))

    async def _serve(self, spawn: Spawn) -> None:
        url, ca_file = self._settings.amqp_url, self._settings.ca_file
        async with open_link(url, ca_file, "replies") as publishing, open_link(url, ca_file, "calls") as consuming:
            self._session = Session(self._executor, consuming, publishing, spawn)
            await self._session.serve(self._stopping)
