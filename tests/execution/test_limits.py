import asyncio
import time
import uuid
from collections import Counter

import pytest

from tests.support import function, parameter, until
from tests.support.api import held_until, raw, respond

OK = {"ok": True}


def outcomes(answers):
    return Counter(answer.outcome for answer in answers)


async def test_calls_wait_for_a_sliding_window_that_a_group_shares(api, in_process):
    limit, arrivals = {"requests": 3, "per": 0.3, "group": "shop"}, []
    url = api.on("/x", lambda _: arrivals.append(time.monotonic()) or OK)
    relay = await in_process(function("a", url, rateLimit=limit), function("b", url, rateLimit=limit))
    started = time.monotonic()
    assert outcomes(await relay.turn(*[("a", {}), ("b", {})] * 4)) == {"ok": 8}
    assert all(arrival - started >= number // 3 * 0.3 for number, arrival in enumerate(arrivals))


@pytest.mark.parametrize(("with_ledger", "sent"), [(False, 4), (True, 2)])
async def test_a_limit_is_each_workers_own_or_the_fleets_with_the_ledger(api, in_process, valkey, with_ledger, sent):
    keys = function("f", api.url, rateLimit={"requests": 2, "per": 3600, "group": uuid.uuid4().hex})
    workers = [await in_process(keys, ledger_url=valkey.url if with_ledger else None) for _ in range(2)]
    answers = await asyncio.gather(*(worker.call() for worker in workers * 5))
    assert (outcomes(answers), len(api.requests)) == ({"ok": sent, "rate_limited": 10 - sent}, sent)


async def test_a_retry_counts_against_the_rate_limit(api, in_process):
    relay = await in_process(function("f", api.on("/x", 503, OK), rateLimit={"requests": 1, "per": 3600}))
    assert ((await relay.call()).error["status"], len(api.requests)) == (503, 1)


async def test_no_more_than_a_quarter_of_the_workers_calls_wait_for_a_place(api, in_process):
    release = asyncio.Event()
    keys = function("f", api.on("/x", held_until(release)), maxConcurrency=2)
    relay = await in_process(keys, concurrency=12)
    calls = [asyncio.create_task(relay.call()) for _ in range(8)]
    await until(lambda: sum(call.done() for call in calls) == 3 and len(api.requests) == 2)
    release.set()
    assert outcomes(await asyncio.gather(*calls)) == {"ok": 5, "rate_limited": 3}


async def test_a_write_that_waited_in_vain_is_known_to_be_unsent(api, in_process):
    relay = await in_process(function("f", api.on("/x", held_until(asyncio.Event())), method="POST", maxConcurrency=1))
    first = asyncio.create_task(relay.call())
    await until(lambda: api.requests)
    assert (await relay.call(deadline=time.monotonic() + 0.1)).outcome == "rate_limited"
    first.cancel()


async def test_an_api_that_asks_for_patience_cannot_take_up_every_call(api, in_process):
    relay = await in_process(function("f", api.on("/x", respond(429, retry_after="25"))), concurrency=8)
    calls = [asyncio.create_task(relay.call()) for _ in range(8)]
    await until(lambda: sum(call.done() for call in calls) == 6, seconds=20)
    assert sum(call.cancel() for call in calls) == 2


async def test_a_breaker_opens_for_one_function_and_host_and_closes_after_a_good_probe(api, other_api, in_process):
    api.on("/", 502, 404, raw(), 503, 504, OK)
    keys = function("f", "{{to}}", parameter("to"), allowHosts=[api.host, other_api.host], retries=0)
    relay = await in_process(keys | {"circuitBreaker": {"failures": 2, "cooldown": 0.3}}, function("g", api.url + "/g"))

    async def outcome(to=api):
        return (await relay.call("f", {"to": to.url})).outcome

    async def probe():
        return (result := await outcome()) != "circuit_open" and result

    assert [await outcome() for _ in range(5)] == ["http_error"] * 2 + ["interrupted", "http_error", "circuit_open"]
    assert [await outcome(other_api), (await relay.call("g")).outcome] == ["ok", "ok"]
    assert [await until(probe), await outcome()] == ["http_error", "circuit_open"]
    assert [await until(probe), await outcome()] == ["ok", "ok"]


@pytest.mark.parametrize(("keys", "sent"), [({}, 10), ({"circuitBreaker": False}, 12)])
async def test_the_breaker_is_on_by_default(api, in_process, keys, sent):
    relay = await in_process(function("f", api.on("/x", 503), retries=0, **keys))
    for _ in range(12):
        await relay.call()
    assert len(api.requests) == sent
