"""The backlog of many tenants, each on a connection of its own, against the same with one static key."""

import asyncio
from dataclasses import replace
from typing import Any

from bench.contenders import TOOLRELAY
from bench.harness import Harness, Setup
from bench.report import goal_at_most, print_table
from bench.workload import Call, Workload, function
from toolrelay import Client
from toolrelay.core.encryption_keys import new_key
from toolrelay.local.valkey import Valkey

TENANTS = 2000
SAVES_AT_ONCE = 50
# No token expires, so nothing is ever sent to these.
URLS = {"authorizeUrl": "https://store.example/authorize", "tokenUrl": "https://store.example/token"}


class _OfManyTenants(Workload):
    """Writes whose tenants take turns."""

    def call(self, number: int) -> Call:
        return replace(super().call(number), tenant=f"tenant-{number % TENANTS}")


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload = _OfManyTenants(max(calls, 5000), min_warm_up=TENANTS + 500)
    with Valkey() as server:
        store = {"STORE_URL": server.url, "ENCRYPTION_KEY": new_key()}
        await _connect_all(harness, store)
        entries = {
            "static key": (TOOLRELAY, workload, Setup()),
            "connection": (TOOLRELAY, workload, Setup(_catalog, store)),
        }
        figures = await harness.drain_interleaved(entries, rounds)
    print_table(
        f"A backlog of {workload.timed:,} calls of {TENANTS:,} tenants, medians of {rounds}", "sign-in", figures
    )
    static, connection = figures.values()
    goal_at_most(15, 100 * (connection.cpu_us_per_call / static.cpu_us_per_call - 1), "percent more CPU a call")


def _catalog(api_url: str) -> list[dict[str, Any]]:
    keys = function("")
    keys |= {"api": "store", "headers": {}, "parameters": keys["parameters"][1:]}
    auth = {"type": "connection", "clientId": "bench", "per": "tenant", **URLS}
    return [{"api": "store", "baseUrl": api_url, "auth": auth}, keys]


async def _connect_all(harness: Harness, store: dict[str, str]) -> None:
    harness.write_catalog(_catalog("https://store.example"))
    url, key = store.values()
    async with Client.embedded(harness.functions, reload=False, store_url=url, encryption_key=key) as relay:

        async def connect(first: int) -> None:
            for number in range(first, TENANTS, SAVES_AT_ONCE):
                tokens = {"access_token": f"{harness.api_key}.{number:032x}", "expires_in": 86400}
                await relay.save_connection("store", tokens, actor={"tenant": f"tenant-{number}"})

        await asyncio.gather(*map(connect, range(SAVES_AT_ONCE)))
