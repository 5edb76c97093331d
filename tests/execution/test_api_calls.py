"""Calls to the functions of an API: its shared limits, and what an approval covers."""

import asyncio
import uuid
from collections import Counter

import pytest

from tests.support import until
from tests.support.api import held_until


def shop(url, own=None, **keys):
    functions = [{"name": name, "method": "GET", "endpoint": f"/{name}"} for name in "ab"]
    functions[0] |= own or {}
    return {"api": uuid.uuid4().hex, "baseUrl": url, "isActive": True, "functions": functions} | keys


@pytest.mark.parametrize("with_ledger", [False, True])
async def test_an_apis_rate_limit_counts_all_its_functions_beside_their_own(api, in_process, request, with_ledger):
    name = f"a{uuid.uuid4().hex}"
    own = {"name": name, "rateLimit": {"requests": 1, "per": 3600}}
    keys = shop(api.url, own, rateLimit={"requests": 3, "per": 7200})
    url = request.getfixturevalue("valkey").url if with_ledger else None
    workers = [await in_process(keys, ledger_url=url) for _ in range(1 + with_ledger)]
    answers = [await worker.call(each) for each in (name, "b") for worker in workers * 3]
    assert Counter(api.paths()) == {"/a": 1, "/b": 2}
    assert "its API is at its limit of 3 requests" in answers[-1].error["message"]


@pytest.mark.parametrize(("own", "sent"), [(1, 1), (2, 2), (3, 2)])
async def test_the_stricter_limit_holds_in_a_group_that_an_api_and_its_function_name(api, in_process, own, sent):
    limit = {"requests": 2, "per": 3600, "group": "shop"}
    relay = await in_process(shop(api.url, {"rateLimit": limit | {"requests": own}}, rateLimit=limit))
    await asyncio.gather(*(relay.call("a") for _ in range(4)))
    assert len(api.requests) == sent


async def test_an_apis_max_concurrency_counts_all_its_functions_beside_their_own(api, in_process):
    release = asyncio.Event()
    for path in ("/a", "/b"):
        api.on(path, held_until(release))
    relay = await in_process(shop(api.url, {"maxConcurrency": 1}, maxConcurrency=3))
    calls = asyncio.gather(*(relay.call(name) for name in "aaaabbbb"))
    await until(lambda: len(api.requests) >= 3)
    assert (relay.executor.calls_in_flight, Counter(api.paths())) == (3, {"/a": 1, "/b": 2})
    release.set()
    assert {answer.outcome for answer in await calls} == {"ok"}


async def test_an_approval_covers_what_the_api_and_its_overrides_put_into_the_request(api, in_process, monkeypatch):
    def changed(path="", version="1", secret="ONE", reason="asked"):
        own = {"endpoint": "/a?why={{reason}}", "parameters": [{"name": "reason", "type": "string"}]}
        return shop(
            api.url + path,
            own,
            headers={"X-Version": version, "Authorization": "{{key}}"},
            parameters=[{"name": "key", "type": "string", "secret": secret}],
            overrides={"a": {"approval": {"when": "reason != 'free'"}, "set": {"reason": reason}}},
        )

    for name in ("ONE", "TWO"):
        monkeypatch.setenv(f"TOOLRELAY_SECRET_{name}", f"secret-{name}")
    digest = (await (await in_process(changed())).call("a")).error["approval"]
    for change in ({"path": "/v2"}, {"version": "2"}, {"secret": "TWO"}, {"reason": "fraud"}, {}):
        answer = await (await in_process(changed(**change))).call("a", approved=frozenset([digest]))
        assert answer.outcome == ("approval_required" if change else "ok")
    assert [seen.target for seen in api.requests] == ["/a?why=asked"]
