"""One run: its queues, its API and its workers."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from bench.queues import STALL_TIMEOUT, RunQueues
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.tls import verifying_context
from toolrelay.local.process import Process


@dataclass
class Run:
    """One run's workers. It waits on them at next to no cost in CPU, and raises if they end or stall."""

    queues: RunQueues
    api_url: str
    ca_file: Path | None
    launch: Callable[[], Process]
    workers: list[Process] = field(default_factory=list)
    _replies: int = 0
    _last_progress: float = 0

    def start_worker(self) -> Process:
        self._last_progress = time.monotonic()
        worker = self.launch()
        self.workers.append(worker)
        return worker

    async def until_logged(self, event: str, times: int = 1) -> None:
        """By every worker."""
        await self.until(lambda: all(_count(event, worker) >= times for worker in self.workers), f"log {event}")

    async def until(self, condition: Callable[[], bool], action: str) -> None:
        deadline = time.monotonic() + STALL_TIMEOUT
        while not condition():
            self._require_workers()
            if time.monotonic() > deadline:
                raise ToolrelayError(f"it did not {action} in {STALL_TIMEOUT} s")
            await asyncio.sleep(0.02)

    async def until_served(self, requests: int) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None)) as session:
            url = f"{self.api_url}/served/{requests}"
            served = asyncio.ensure_future(session.get(url, ssl=verifying_context(self.ca_file)))
            try:
                while not (await asyncio.wait([served], timeout=1))[0]:
                    await self._count_replies()
                served.result().close()
            finally:
                served.cancel()

    async def until_replied(self, replies: int) -> None:
        while await self._count_replies() < replies:
            await asyncio.sleep(0.005)  # Only the last calls in flight are waited for like this.

    async def finish(self) -> None:
        """Stops the workers, and verifies all that they did."""
        self._require_workers()
        for worker in self.workers:
            worker.stop()
        await self.queues.verify()
        lines = sum(_count("call.finished", worker) for worker in self.workers)
        if lines != self.queues.verifier.calls:
            raise ToolrelayError(f"{self.queues.verifier.calls} calls got {lines} log lines")

    async def _count_replies(self) -> int:
        self._require_workers()
        if (replies := await self.queues.reply_count()) > self._replies:
            self._replies, self._last_progress = replies, time.monotonic()
        elif time.monotonic() - self._last_progress > STALL_TIMEOUT:
            raise ToolrelayError(f"it stalled after {replies} replies, or answered without calling the API")
        return replies

    def _require_workers(self) -> None:
        if not all(worker.running for worker in self.workers):
            raise ToolrelayError("it ended early")


def _count(event: str, worker: Process) -> int:
    return worker.output().count(f'"{event}"')
