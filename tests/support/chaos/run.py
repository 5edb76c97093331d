"""One run. The load comes in as many slices as there are faults, and each fault strikes inside its slice."""

import asyncio
import random
import signal
from functools import partial

from tests.support import function, parameter, until
from tests.support.api import open_api
from tests.support.catalog import write_functions
from tests.support.chaos.agents import Agents
from tests.support.chaos.fleet import WORKERS, Fleet, open_fleet
from tests.support.chaos.history import FIRST_VERSION, History, Kind, Request, workload

_SLICE_TIMEOUT = 120
# Neither hands a message back, so neither excuses an `outcome_unknown`.
_HARMLESS = (Fleet.restart_worker, Fleet.pause_worker)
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


async def run(nodes, folder, *, seed, size, faults, **variables):
    """Gives the history, and whatever else went wrong: a worker that crashed, or a run that got stuck."""
    history, chance = History(workload(seed, size)), random.Random(seed)
    history.documents = {message.calls[0].document: FIRST_VERSION for message in history.messages}
    variables = {"QUEUE": "tool_calls", **variables}
    async with open_api() as api:
        functions = write_functions(folder, _functions(api.on("/", partial(_serve, history, random.Random(seed)))))
        async with open_fleet(nodes, FUNCTIONS=functions, **variables) as fleet, asyncio.TaskGroup() as tasks:
            if Fleet.kill_broker in faults:
                await asyncio.gather(*[asyncio.to_thread(node.save_declarations) for node in nodes])
            agents = Agents([node.url for node in nodes], variables["QUEUE"], history)
            crowd = tasks.create_task(agents.run())
            try:
                for number, fault in enumerate(faults):
                    async with asyncio.timeout(_SLICE_TIMEOUT):
                        await _strike(fault, history.messages[number :: len(faults)], fleet, agents, history, chance)
                await fleet.end_all(signal.SIGTERM, 0)
                await _until_quiet(history)
            except (TimeoutError, AssertionError) as cause:
                fleet.errors.append(f"stuck after fault {number + 1}, {fault.__name__}: {cause!r}")
            crowd.cancel()
    return history, fleet.errors


async def _strike(fault, messages, fleet, agents, history, chance):
    if fault is Fleet.kill_broker:
        await fleet.find_leader()
    moment = agents.published + int(len(messages) * chance.uniform(0.4, 0.8))
    agents.release(messages)
    await until(lambda: agents.published >= moment)
    if fault not in _HARMLESS:
        history.in_flight_at_faults += agents.changes_at_risk()
    await fault(fleet, chance.randrange(WORKERS))
    await agents.finished()
    await fleet.recovered()


async def _until_quiet(history):
    """Second replies, for which no agent waits, are judged too."""
    before = None
    while before != (before := sum(map(len, history.answers.values()))):
        await asyncio.sleep(0.3)


async def _serve(history, chance, request):
    """A store of documents, which honours idempotency keys."""
    seen = history.requests.setdefault(call_id := request.query["id"], [])
    key = request.headers.get("Idempotency-Key")
    is_repeat = key is not None and any(earlier.key == key for earlier in seen)
    seen.append(noted := Request(f"{call_id}/{len(seen)}", key))
    if request.method == "DELETE":
        history.documents.pop(request.query["document"], None)
    elif request.method != "GET" and not is_repeat:
        history.documents[request.query["document"]] = call_id
    await asyncio.sleep(chance.uniform(0, 0.05))
    return {"receipt": noted.receipt}


def _functions(url):
    keys = {
        Kind.READ: {"method": "GET"},
        Kind.PLAIN: {"method": "POST"},
        Kind.KEYED: {"method": "POST", "idempotencyHeader": "Idempotency-Key"},
        Kind.PUT: {"method": "PUT"},
        Kind.DELETE: {"method": "DELETE"},
        Kind.IDEMPOTENT: {"method": "PUT", "idempotent": True},
    }
    parameters = parameter("id", required=True), parameter("document", required=True)
    return [function(kind.value, url + "?id={{id}}&document={{document}}", *parameters, **keys[kind]) for kind in Kind]
