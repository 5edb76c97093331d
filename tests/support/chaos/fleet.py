"""Workers, each behind a relay of its own, and the faults that can strike them."""

import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager

from tests.support import until
from tests.support.chaos.wiretap import Wiretap
from tests.support.processes import WorkerProcess, launch
from tests.support.relay import open_relay

WORKERS = 3

_RECOVERY_SECONDS = 90
_CHANGES_OF_STATE = ("worker.ready", "broker.lost", "consumer.cancelled")
_BUGS = ("call.bug", "message.bug", "library.error")


class Fleet:
    """Each fault strikes worker `at`, or a broker, and returns when the damage is undone."""

    def __init__(self, nodes, relays, first_release, variables):
        self._nodes, self._relays, self._variables = nodes, relays, variables
        self._folders = {0: first_release} if first_release else {}
        """`python -m` prefers the package in the folder where it starts."""
        self._workers = {}
        self.wiretap = Wiretap(relays)
        self.first_release_calls = set() if first_release else None
        self.errors = []

    async def start(self, at):
        process = await launch("run", cwd=self._folders.get(at), AMQP_URL=self._relays[at].url, **self._variables)
        self._workers[at] = WorkerProcess(process)
        await self._workers[at].logged("worker.ready", seconds=_RECOVERY_SECONDS)

    async def recovered(self):
        await until(lambda: all(map(_is_consuming, self._workers.values())), _RECOVERY_SECONDS)

    async def end(self, at, number, expected_status):
        worker = self._workers[at]
        worker.signal(number)
        if (status := await worker.ended()) != expected_status or worker.errors:
            self.errors.append(f"a worker ended with status {status}: {worker.errors[-2000:]}")
        self.errors += [f"a worker logged {line}" for line in worker.lines if line["event"] in _BUGS]
        if at in self._folders:
            self.first_release_calls |= {line["tool_call_id"] for line in worker.lines if "outcome" in line}
        del self._workers[at]

    async def end_all(self, number, expected_status):
        await asyncio.gather(*[self.end(at, number, expected_status) for at in self._workers])

    async def kill_worker(self, at):
        await self.end(at, signal.SIGKILL, -signal.SIGKILL)
        await self.start(at)

    async def restart_worker(self, at):
        await self.end(at, signal.SIGTERM, 0)
        await self.start(at)

    async def pause_worker(self, at, seconds=1):
        self._workers[at].signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        self._workers[at].signal(signal.SIGCONT)

    async def pause_worker_past_heartbeat(self, at):
        """The broker gives its messages to others, and it wakes up still holding them."""
        async with self._until_noticed(at):
            await self.pause_worker(at, seconds=32)

    async def cut_connections(self, at):
        async with self._until_noticed(at):
            self._relays[at].cut()

    async def cut_calls_connection(self, at):
        async with self._until_noticed(at):
            self._relays[at].cut(b"toolrelay calls")

    async def cut_replies_connection(self, at):
        async with self._until_noticed(at):
            self._relays[at].cut(b"toolrelay replies")

    async def kill_broker(self, _at):
        """In a cluster, the call queue's leader, which stays away while the others elect a new one."""
        self._leader.kill()
        await asyncio.sleep(5 if len(self._nodes) > 1 else 0)
        await asyncio.to_thread(self._leader.start)

    async def find_leader(self):
        listing = await asyncio.to_thread(self._nodes[0].ctl, "list_queues", "name", "leader", "--no-table-headers")
        leaders = dict(line.split("\t") for line in listing.splitlines())
        self._leader = next(node for node in self._nodes if node.name == leaders[self._variables["QUEUE"]])

    async def describe_queues(self):
        """For a run that is stuck: where the broker has the messages."""
        columns = ("name", "state", "messages_ready", "messages_unacknowledged", "consumers")
        return await asyncio.to_thread(self._nodes[0].ctl, "list_queues", *columns)

    @asynccontextmanager
    async def _until_noticed(self, at):
        worker = self._workers[at]
        losses = len(worker.events("broker.lost"))
        yield
        await worker.logged("broker.lost", losses + 1)


def _is_consuming(worker):
    changes = (line["event"] for line in reversed(worker.lines) if line["event"] in _CHANGES_OF_STATE)
    return next(changes) == "worker.ready"


@asynccontextmanager
async def open_fleet(nodes, first_release, **variables):
    """With the folder that holds the first release's package, one worker is of that release."""
    async with AsyncExitStack() as stack:
        relays = [await stack.enter_async_context(open_relay(nodes[at % len(nodes)].url)) for at in range(WORKERS)]
        fleet = Fleet(nodes, relays, first_release, variables)
        stack.push_async_callback(fleet.end_all, signal.SIGKILL, -signal.SIGKILL)
        await asyncio.gather(*map(fleet.start, range(WORKERS)))
        yield fleet
