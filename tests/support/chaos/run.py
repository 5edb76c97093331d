"""One run. The load comes in as many slices as there are faults, and each fault strikes inside its slice."""

import asyncio
import random
import signal
from contextlib import suppress

from tests.support.catalog import write_functions
from tests.support.chaos.agents import Agents
from tests.support.chaos.apis import open_apis
from tests.support.chaos.fleet import WORKERS, Fleet, open_fleet
from tests.support.chaos.history import FIRST_VERSION, Fault, History, Moment, workload

CONCURRENCY = 16
"""So low that a slice is a backlog."""

_SLICE_TIMEOUT = 120
_MOMENT_TIMEOUT = 3
_CALL_TIMEOUT = 10  # With a ledger, a killed worker's claims hold up their slice for so long.
_HANG_AFTER_FAULT = 0.3
_REQUESTS_PER_SECOND = 8
_MOMENTS = (Moment.PARKING, Moment.TAKING_BACK, Moment.PARKING, Moment.TAKING_BACK, Moment.ANY)
# Neither hands a message back, so neither excuses an `outcome_unknown`.
_HARMLESS = (Fleet.restart_worker, Fleet.pause_worker)
_LATE_WITHOUT_LEDGER = (Fleet.kill_broker, Fleet.pause_worker_past_heartbeat)
_ROUND = (
    *(Fleet.kill_worker, Fleet.cut_connections, Fleet.pause_worker, Fleet.restart_worker, Fleet.kill_broker),
    *(Fleet.kill_worker, Fleet.cut_calls_connection, Fleet.cut_replies_connection, Fleet.kill_worker),
    *(Fleet.pause_worker, Fleet.restart_worker, Fleet.cut_connections),
)


def schedule(seed, count):
    """The kinds of fault in a fixed proportion and a seeded order. From 25 faults on, one is the long pause."""
    faults = [_ROUND[number % len(_ROUND)] for number in range(count)]
    if count >= 25:
        faults[-1] = Fleet.pause_worker_past_heartbeat
    random.Random(seed).shuffle(faults)
    return faults


async def run(nodes, folder, *, seed, size, faults, first_release=None, **variables):
    """Gives the history, and whatever else went wrong: a worker that crashed, or a run that got stuck."""
    history = History(workload(seed, size, for_first_release=bool(first_release)))
    history.documents = {message.calls[0].document: FIRST_VERSION for message in history.messages}
    variables = {"QUEUE": "tool_calls", "CONCURRENCY": CONCURRENCY, "TIMEOUT": _CALL_TIMEOUT, **variables}
    # With a ledger, a limit is the whole fleet's. The first release knows no tenants.
    limit = {"requests": _REQUESTS_PER_SECOND * (WORKERS if "LEDGER_URL" in variables else 1)}
    async with open_apis(history, seed, limit if first_release else limit | {"by": "tenant"}) as apis:
        variables["FUNCTIONS"] = write_functions(folder, apis.functions)
        if not first_release:
            write_functions(folder, apis.mcp_servers, "servers.json")
            variables |= apis.python_settings()
        async with open_fleet(nodes, first_release, **variables) as fleet, asyncio.TaskGroup() as tasks:
            if Fleet.kill_broker in faults:
                await asyncio.gather(*[asyncio.to_thread(node.save_declarations) for node in nodes])
            agents = Agents([node.url for node in nodes], variables["QUEUE"], history)
            crowd = tasks.create_task(agents.run())
            striker = _Striker(fleet, agents, apis, history, seed, variables)
            try:
                for number, fault in enumerate(faults):
                    async with asyncio.timeout(_SLICE_TIMEOUT):
                        await striker.strike(fault, history.messages[number :: len(faults)])
                await fleet.end_all(signal.SIGTERM, 0)
                await _until_quiet(history)
            except (TimeoutError, AssertionError) as cause:
                fleet.errors.append(f"stuck after fault {number + 1}, {fault.__name__}: {cause!r}")
                fleet.errors.append(await fleet.describe_queues())
            crowd.cancel()
    history.parked, history.first_release_calls = fleet.wiretap.parked, fleet.first_release_calls
    return history, fleet.errors


class _Striker:
    """Builds up a backlog, times a fault in it, and notes what that fault excuses."""

    def __init__(self, fleet, agents, apis, history, seed, variables):
        self._fleet, self._agents, self._apis, self._history = fleet, agents, apis, history
        self._chance = random.Random(seed)
        self._max_held = variables["CONCURRENCY"] + max(variables["CONCURRENCY"] // 4, 1)
        self._has_ledger = "LEDGER_URL" in variables
        self._unanswered = []

    async def strike(self, fault, messages):
        if fault is Fleet.kill_broker:
            await self._fleet.find_leader()
        # No agent waits for a message whose confirm was lost, or that is in the dead queue, but it may still run.
        self._unanswered = [each for each in self._unanswered if each.calls[0].id not in self._history.answers]
        self._unanswered += messages
        self._apis.hang()
        self._agents.release(messages)
        moment, at = await self._wait_for(_MOMENTS[len(self._history.faults) % len(_MOMENTS)])
        self._note(fault, moment)
        asyncio.get_running_loop().call_later(_HANG_AFTER_FAULT, self._apis.recover)
        await fault(self._fleet, at)
        await self._agents.finished()
        await self._fleet.recovered()

    async def _wait_for(self, moment):
        """The moment that came, and the worker to strike."""
        wiretap, anyone, count = self._fleet.wiretap, self._chance.randrange(WORKERS), self._chance.randint(2, 12)
        with suppress(TimeoutError):
            at = await asyncio.wait_for(wiretap.seen(Moment.PARKING, count), _MOMENT_TIMEOUT)
            if moment is Moment.TAKING_BACK:
                self._apis.recover()
                at = await asyncio.wait_for(wiretap.seen(moment, 1), _MOMENT_TIMEOUT)
            if moment is not Moment.ANY:
                return moment, at
        return Moment.ANY, anyone

    def _note(self, fault, moment):
        workers_hit = 0 if fault in _HARMLESS else WORKERS if fault is Fleet.kill_broker else 1
        messages = frozenset(message.id for message in self._unanswered)
        allows_late_writes = fault in _LATE_WITHOUT_LEDGER and not self._has_ledger
        noted = Fault(fault.__name__, messages, workers_hit * self._max_held, allows_late_writes, moment)
        self._history.faults.append(noted)


async def _until_quiet(history):
    """Second replies, for which no agent waits, are judged too."""
    before = None
    while before != (before := sum(map(len, history.answers.values()))):
        await asyncio.sleep(0.3)
