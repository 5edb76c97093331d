"""Users' connections under load, while workers are struck in the middle of a refresh."""

import asyncio
import base64
import random
import signal
import time
from collections import Counter
from contextlib import suppress

from tests.support import until
from tests.support.catalog import write_functions
from tests.support.oauth import crm, open_provider
from tests.support.processes import WorkerProcess, launch
from toolrelay import Client
from toolrelay.core.encryption_keys import new_key

_CALL_TIMEOUT = 3
_RECOVERY_SECONDS = 90


class Trial:
    """Each fault waits for a refresh, and strikes its worker after the provider has rotated the token."""

    def __init__(self, provider, variables):
        self._provider, self._variables = provider, variables
        self._workers = {}
        self._last_refresher = {}
        self._strike = None
        self.outcomes = Counter()
        self.cut_off = set()
        """The users whose newest token a killed worker had asked for, and nobody had used."""
        self.errors = []
        provider.before_answer = self._before_answer

    async def start(self, name):
        """A worker's name is its client secret, by which the provider knows who asks."""
        self._workers[name] = WorkerProcess(await launch("run", SECRET_CRM_SECRET=name, **self._variables))
        await self._workers[name].logged("worker.ready", seconds=_RECOVERY_SECONDS)

    async def end(self, name, number):
        (worker := self._workers.pop(name)).signal(number)
        if (status := await worker.ended()) not in (0, -signal.SIGKILL) or worker.errors:
            self.errors.append(f"a worker ended with status {status}: {worker.errors[-2000:]}")
        self.errors += [f"a worker logged {line}" for line in worker.lines if line["event"].endswith(".bug")]
        if not self._provider.issued.isdisjoint(str(worker.lines).replace("'", " ").split()):
            self.errors.append("a worker logged a token")

    async def end_all(self):
        await asyncio.gather(*[self.end(name, signal.SIGKILL) for name in self._workers])

    async def pause(self, seconds):
        name = await self._signal_in_mid_refresh(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        self._workers[name].signal(signal.SIGCONT)

    async def restart(self):
        await self.end(name := await self._signal_in_mid_refresh(signal.SIGTERM), 0)
        await self.start(name)

    async def kill(self):
        await self.end(name := await self._signal_in_mid_refresh(signal.SIGKILL), 0)
        self.cut_off |= {user for user in self._provider.unused if self._last_refresher.get(user) == name}
        await self.start(name)

    async def call(self, relay, user, timeout=_CALL_TIMEOUT):
        result = await relay.call("me", actor={"user": user}, timeout=timeout)
        self.outcomes[result.outcome] += 1
        if result.ok and result.json() != {"user": user, "token": "[redacted]"}:
            self.errors.append(f"{user} was answered {result.content}")
        return result.outcome

    async def _signal_in_mid_refresh(self, number):
        self._strike = number, (struck := asyncio.get_running_loop().create_future())
        return await asyncio.wait_for(struck, _RECOVERY_SECONDS)

    async def _before_answer(self, user, request):
        name = base64.b64decode(request.headers["Authorization"].split()[1]).decode().partition(":")[2]
        self._last_refresher[user] = name
        if self._strike:
            (number, struck), self._strike = self._strike, None
            self._workers[name].signal(number)
            struck.set_result(name)
            await asyncio.sleep(0.5)


async def run(
    broker, store_url, folder, *, faults, seed=1, users=1000, workers=4, callers=32, lifetime=5, queue="calls"
):
    """Gives the figures, and the breaches. A fault is a function of the `Trial`."""
    names, rng = [f"user-{number}" for number in range(users)], random.Random(seed)
    async with open_provider(lifetime) as provider, Client(broker.url, queue=queue) as relay:
        functions = write_functions(folder, [crm(provider.url) | {"circuitBreaker": False}])
        store = {"STORE_URL": store_url, "ENCRYPTION_KEY": new_key()}
        trial = Trial(provider, {"FUNCTIONS": functions, "AMQP_URL": broker.url, "QUEUE": queue, **store})

        async def keep_calling():
            while True:
                await trial.call(relay, rng.choice(names))
                await asyncio.sleep(0.01)

        async def final_outcome(user):
            async def is_settled():
                return (outcome := await trial.call(relay, user, 30)) in ("ok", "auth_required") and outcome

            with suppress(AssertionError):
                return await until(is_settled, _RECOVERY_SECONDS)

        try:
            await asyncio.gather(*(trial.start(f"secret-of-worker-{number}") for number in range(workers)))
            began = time.monotonic()
            await asyncio.gather(*(relay.save_connection("crm", provider.grant(u), actor={"user": u}) for u in names))
            async with asyncio.TaskGroup() as tasks:
                calling = [tasks.create_task(keep_calling()) for _ in range(callers)]
                for fault in faults:
                    await asyncio.sleep(lifetime)
                    await fault(trial)
                for task in calling:
                    task.cancel()
            provider.end_access_tokens()  # So that each connection has to show a refresh token that works.
            final = dict(zip(names, await asyncio.gather(*map(final_outcome, names)), strict=True))
            # A token is replaced when nine tenths of its life are over, and each was replaced once more just now.
            expiries = (time.monotonic() - began) // (0.9 * lifetime) + 1
        finally:
            await trial.end_all()
    return _judge(trial, provider, final, expiries)


def _judge(trial, provider, final, expiries):
    lost = {user for user, outcome in final.items() if outcome != "ok"}
    breaches = {
        "Lost with no kill in its refresh": lost - trial.cut_off,
        "Lost without saying auth_required": {user for user in lost if final[user] != "auth_required"},
        "Refresh token used twice with no kill": provider.reused - trial.cut_off,
        "Refreshed more often than it expired": {user for user, n in provider.refreshes.items() if n > expiries},
    }
    figures = {
        "Connections": len(final),
        "Calls": trial.outcomes.total(),
        "  ok": trial.outcomes["ok"],
        "Refreshes": provider.refreshes.total(),
        "Refreshes cut off by a kill": len(trial.cut_off),
        "Connections lost": len(lost),
    }
    found = [f"{what}: {sorted(users)[:5]}" for what, users in breaches.items() if users]
    return figures | {what: len(users) for what, users in breaches.items()}, found + trial.errors


def schedule(store):
    """The long pause outlasts a refresh's own timeout, and the short one the wait for a dead refresher."""

    async def restart_store(_trial):
        store.kill()
        await asyncio.to_thread(store.start)

    short, long = (lambda trial: trial.pause(15)), (lambda trial: trial.pause(70))
    return [short, Trial.restart, restart_store, Trial.kill, long, Trial.restart]
