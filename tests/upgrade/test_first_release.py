"""What release 0.1.0 stored still opens, and a call's key is what it was.

That release wrote `first_release/` itself, on a real broker and ledger. Never write those files again with a later one.
"""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest
from valkey import Valkey

from tests.support.agent import open_agent
from tests.support.processes import toolrelay
from toolrelay.agent.history import History
from toolrelay.agent.history.rows import Role, Row
from toolrelay.core import exactjson
from toolrelay.core.calls import Call, Envelope
from toolrelay.core.settings import load_settings
from toolrelay.execution.runtime import open_executor

STORED = Path(__file__).parent / "first_release"
FUNCTIONS = STORED / "functions"
QUEUE = "first-release"
"""A part of each key."""


def stored(name):
    return json.loads((STORED / name).read_bytes())


CALLS, MESSAGES = stored("calls.json"), stored("messages.json")


@pytest.fixture
def shop(api, monkeypatch):
    """The API, and the variables that the functions name."""
    for name in ("SHOP_URL", "SHOP_SERVER_URL"):
        monkeypatch.setenv(f"TOOLRELAY_VAR_{name}", api.url)
    for tenant in ("ACME", "GLOBEX"):
        monkeypatch.setenv(f"TOOLRELAY_SECRET_SHOP_KEY_{tenant}", f"rotated-key-of-{tenant}")
    return api


@pytest.fixture
def ledger(valkey):
    with Valkey.from_url(valkey.url) as client:
        client.mset(stored("ledger.json"))
    return valkey.url


async def run_turn(calls, envelope, **settings):
    async with open_executor(load_settings(functions=FUNCTIONS, **settings)) as executor:
        return await executor.run_turn([Call(f"call_{at}", *call) for at, call in enumerate(calls)], envelope)


async def order(item, ledger, **envelope):
    envelope = Envelope(queue=QUEUE, message_id=item, **envelope)
    [result] = await run_turn([("order", json.dumps({"item": item}))], envelope, ledger_url=ledger)
    return result


async def publish(agent, name, queue):
    message = stored("messages.json")[name]
    headers = message["headers"]
    if "deadline" in headers:
        headers["deadline"] = int((time.time() + 60) * 1000)
    for death in headers.get("x-death", ()):
        death["time"] = datetime.fromisoformat(death["time"])
    await agent.publish(message.pop("body").encode(), queue, **message)


@pytest.mark.parametrize("name", CALLS)
async def test_its_function_files_send_the_same_requests_with_the_same_keys(shop, name):
    turn = CALLS[name]
    await run_turn(turn["calls"], Envelope(queue=QUEUE, message_id="turn-é1", context=exactjson.loads(turn["context"])))
    assert [seen.headers.get("Idempotency-Key") for seen in shop.requests] == turn["keys"]
    assert [f"{seen.method} {seen.target} {seen.body.decode()}".strip() for seen in shop.requests] == turn["requests"]


@pytest.mark.parametrize("redelivered", [False, True])
async def test_its_ledger_records_answer_for_writes_that_it_sent(shop, ledger, redelivered):
    done, refused, label = [
        await order(item, ledger, redelivered=redelivered) for item in ("teapot", "kettle", "label")
    ]
    assert (done.outcome, done.content) == ("ok", '{"order":1,"for":"Zoë"}')
    assert (refused.outcome, json.loads(refused.content)["error"]["status"]) == ("http_error", 409)
    assert (label.media.mime_type, label.media.data) == ("image/png", b"\x89PNG\r\n\x1a\n\xfb\xff")
    assert shop.requests == []


async def test_its_claim_is_never_taken_over(shop, ledger):
    assert (await order("held", ledger, deadline=time.monotonic() + 0.5)).outcome == "outcome_unknown"
    assert shop.requests == []


async def test_its_queued_call_gets_the_reply_that_it_would_have_given(api, broker, start_worker):
    variables = {"VAR_SHOP_URL": api.url, "SECRET_SHOP_KEY_ACME": "key-of-acme"}
    await start_worker(FUNCTIONS=FUNCTIONS, QUEUE=QUEUE, **variables)
    async with open_agent(broker.url, QUEUE) as agent:
        replies = await agent.channel.declare_queue(MESSAGES["queued call"]["reply_to"], exclusive=True)
        await publish(agent, "queued call", QUEUE)
        reply = await agent.take(replies.name)
    expected = MESSAGES["queued reply"]
    assert (reply.body, reply.outcome) == (json.loads(expected["body"]), expected["headers"]["outcome"])
    assert reply.message.correlation_id == expected["correlation_id"]
    assert [seen.headers["Idempotency-Key"] for seen in api.requests] == CALLS["a tenant"]["keys"]


async def test_its_dead_messages_are_listed_and_replayed(api, broker, agent, start_worker):
    await start_worker(FUNCTIONS=FUNCTIONS, VAR_SHOP_URL=api.url)
    for name in ("dead call", "dead unreadable call", "dead reply"):
        await publish(agent, name, agent.dead)
    variables = {"AMQP_URL": broker.url, "QUEUE": agent.queue}
    listed = (await toolrelay("dead", "list", "--json", **variables)).json
    for now, then in zip(listed, stored("dead_list.json"), strict=True):
        assert {key: now[key] for key in then} == then

    destination = await agent.channel.declare_queue(listed[2]["destination"], exclusive=True)
    assert (await toolrelay("dead", "replay", "exhausted", "order-19", **variables)).code == 0
    assert (await agent.take(destination.name)).message.body.decode() == MESSAGES["dead reply"]["body"]
    assert (await agent.take()).outcome == "outcome_unknown,ok"
    assert api.paths() == ["/products/7"]


@pytest.mark.parametrize("name", ["history.csv", "history.json"])
def test_its_history_is_read_and_added_to(tmp_path, name):
    rows = [
        Row(Role.SYSTEM, "Be brief."),
        Row(Role.USER, 'Zoë asks:\n"one, or two?"'),
        Row(Role.ASSISTANT, '{"id": 12345678901234567890}', "call_1", "getProduct"),
        Row(Role.TOOL, '{"price": 12.50}', "call_1", "getProduct"),
        Row(Role.ASSISTANT, "=1+1"),
    ]
    path = shutil.copy(STORED / name, tmp_path)
    assert History(path).rows == rows
    History(path).append(thanks := Row(Role.USER, "Thanks"))
    assert History(path).rows == [*rows, thanks]
