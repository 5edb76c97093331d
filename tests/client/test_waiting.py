"""How long a client waits, and what a pause of its own does."""

import asyncio
import time

import pytest
from yarl import URL

from tests.support import function, plain_call, until
from tests.support.relay import open_relay
from toolrelay import Client


@pytest.fixture
def short_default(monkeypatch):
    monkeypatch.setattr("toolrelay.client.options._DEFAULT_TIMEOUT", 0.4)


@pytest.mark.usefixtures("short_default")
async def test_a_functions_timeout_holds_unless_the_caller_gave_one(relay):
    reply, hurried = await asyncio.gather(
        relay.answer([plain_call("slow", id="a"), plain_call("slow", id="b")]), relay.call("hurried", timeout=0.4)
    )
    assert (reply.ok, hurried.outcome) == (True, "outcome_unknown")


@pytest.mark.usefixtures("short_default")
async def test_with_no_worker_the_default_ends_the_wait_and_the_call_never_starts(broker, queue, api, start_worker):
    async with Client(broker.url, queue=queue) as client:
        assert "no worker is consuming" in (await client.call("f")).content
        worker = await start_worker(function("f", api.url, method="POST", timeout=300))
        await until(lambda: any(line.get("outcome") == "expired" for line in worker.lines))
    assert api.requests == []


async def test_a_client_that_was_paused_until_the_broker_dropped_it_loses_no_call(shop):
    async with Client(str(URL(shop.url).update_query(heartbeat=1)), queue=shop.queue) as client:
        # The first leaves at once. The second waits for the loop's next turn, to share a write with others.
        before = asyncio.gather(client.call("add", timeout=1), client.call("add", timeout=10))
        await asyncio.sleep(0)
        time.sleep(4.8)
        after = await client.call("add", timeout=5)
        assert [result.outcome for result in (*await before, after)] == ["ok"] * 3
    assert shop.api.paths() == ["/add"] * 3


async def test_a_link_that_broke_unseen_during_a_short_pause_loses_no_call(shop, monkeypatch):
    monkeypatch.setattr("toolrelay.client.connection._MAX_IDLE_SECONDS", 0.1)
    async with open_relay(shop.url) as network, Client(network.url, queue=shop.queue) as client:
        network.cut()
        time.sleep(0.2)
        results = await asyncio.gather(*(client.call("add", timeout=5) for _ in range(20)))
    assert ({result.outcome for result in results}, len(shop.api.requests)) == ({"ok"}, 20)
