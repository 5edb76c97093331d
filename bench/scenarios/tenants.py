"""10,000 tenants, each with a secret file and an OAuth token: an idle worker, a changed file, and a new token."""

import asyncio
import base64
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import web

from bench.contenders import TOOLRELAY
from bench.harness import Harness
from bench.meter import Meter, interleave
from bench.queues import CALLS, REPLIES, STALL_TIMEOUT, fresh_queues
from bench.report import goal_at_most
from toolrelay import Client, ToolrelayError
from toolrelay.local.process import LOOPBACK

TENANTS = 10_000
IDLE_SECONDS = 10
_CALLS_AT_ONCE = 100


@dataclass(frozen=True)
class Costs:
    """What the tenants cost one worker."""

    idle_percent: float
    ms_per_new_token: float
    seconds_to_see_a_change: float


async def run(harness: Harness, calls: int, rounds: int) -> None:
    (costs,) = (await interleave({"tenants": partial(measure, harness, TENANTS, IDLE_SECONDS)}, rounds)).values()
    print(f"\n{TENANTS:,} tenants, each with a secret file and a token, medians of {rounds}")
    goal_at_most(2, costs.idle_percent, "% of a core when idle")
    goal_at_most(1, costs.ms_per_new_token, "ms of CPU more for a call that needs a new token")
    goal_at_most(2, costs.seconds_to_see_a_change, "s until a changed secret file is in use")


async def measure(harness: Harness, count: int, idle_seconds: float) -> Costs:
    """Raises if any call is signed for another tenant."""
    tenants = [f"t{number}" for number in range(count)]
    with TemporaryDirectory(dir=harness.folder) as folder:
        for tenant in tenants:
            Path(folder, f"KEY_{tenant}").write_text(secrets.token_urlsafe(32))
        async with (
            _oauth_api(Path(folder)) as url,
            fresh_queues(harness.broker.url, REPLIES),
            Client(harness.broker.url, queue=CALLS) as relay,
        ):
            harness.write_catalog([_function(url)])
            with harness.worker(TOOLRELAY, url, SECRETS_DIR=folder) as worker:
                meter = partial(Meter, worker.pid, harness.broker.pid)
                await relay.tools("plain")
                with_new_tokens = await _cpu_ms_per_call(relay, tenants, meter())
                with_cached_tokens = await _cpu_ms_per_call(relay, tenants, meter())
                idle_meter = meter()
                await asyncio.sleep(idle_seconds)
                idle = idle_meter.read(1)
                to_see = await _seconds_to_see_a_change(relay, Path(folder), tenants[count // 2])
    return Costs(idle.cpu_us_per_call * idle.calls_per_second / 1e4, with_new_tokens - with_cached_tokens, to_see)


async def _cpu_ms_per_call(relay: Client, tenants: list[str], meter: Meter) -> float:
    for start in range(0, len(tenants), _CALLS_AT_ONCE):
        batch = tenants[start : start + _CALLS_AT_ONCE]
        results = await asyncio.gather(*(relay.call("whoAmI", actor={"tenant": tenant}) for tenant in batch))
        for tenant, result in zip(batch, results, strict=True):
            if not result.ok or result.json() != {"tenant": tenant}:
                raise ToolrelayError(f"The call of tenant {tenant} was answered {result.content}")
    return meter.read(len(tenants)).cpu_us_per_call / 1000


async def _seconds_to_see_a_change(relay: Client, folder: Path, tenant: str) -> float:
    changed = time.perf_counter()
    (folder / f"KEY_{tenant}").write_text(secrets.token_urlsafe(32))
    async with asyncio.timeout(STALL_TIMEOUT):
        while not (await relay.call("whoAmI", actor={"tenant": tenant})).ok:
            await asyncio.sleep(0.05)
    return time.perf_counter() - changed


def _function(url: str) -> dict[str, Any]:
    return {
        "name": "whoAmI",
        "isActive": True,
        "method": "GET",
        "endpoint": f"{url}/me",
        "circuitBreaker": False,
        "auth": {"type": "oauth2", "tokenUrl": f"{url}/token", "clientId": "{{tenant}}", "clientSecret": "{{key}}"},
        "parameters": [
            {"name": "tenant", "type": "string", "actor": "tenant"},
            {"name": "key", "type": "string", "secret": "KEY_{{tenant}}"},
        ],
    }


@asynccontextmanager
async def _oauth_api(folder: Path) -> AsyncIterator[str]:
    """Gives its URL. It takes a token only while the key that bought it is still in its tenant's file."""
    logins: dict[str, list[str]] = {}

    async def issue_token(request: web.Request) -> web.Response:
        token = secrets.token_urlsafe(32)
        logins[token] = base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode().split(":")
        return web.json_response({"access_token": token, "expires_in": 3600})

    async def identify(request: web.Request) -> web.Response:
        tenant, key = logins[request.headers["Authorization"].removeprefix("Bearer ")]
        is_current = (folder / f"KEY_{tenant}").read_text() == key
        return web.json_response({"tenant": tenant}, status=200 if is_current else 403)

    app = web.Application()
    app.add_routes([web.post("/token", issue_token), web.get("/me", identify)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, 0).start()
        yield f"http://{LOOPBACK}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
