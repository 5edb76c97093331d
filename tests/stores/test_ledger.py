import asyncio
import time
import uuid

import pytest
from valkey import Valkey as ValkeyClient

from tests.backends.python import shop
from tests.support import function, parameter, plain_call, until
from tests.support.api import held_until, raw, respond
from tests.support.relay import open_relay
from toolrelay.local.process import free_port
from toolrelay.local.valkey import Valkey


@pytest.fixture
def message():
    return {"message_id": uuid.uuid4().hex}


@pytest.fixture
def start(api, valkey, in_process):
    return lambda **keys: in_process(
        function("f", api.url + "/x", parameter("n", "integer"), method="POST") | keys, ledger_url=valkey.url
    )


async def test_a_second_publish_and_a_redelivery_get_the_stored_result(api, start, message):
    api.on("/x", lambda _: {"number": len(api.requests)})
    one, other = await start(), await start()
    answers = [await one.call(**message), await other.call(**message), await other.call(redelivered=True, **message)]
    answers.append(await other.call(redelivered=True, deadline=0, **message))
    assert [answer.json for answer in answers] == [{"number": 1}] * 4
    assert (await other.call("f", {"n": 1}, **message)).json == {"number": 2}
    assert [(await one.call()).json for _ in range(2)] == [{"number": 3}, {"number": 4}]


@pytest.mark.parametrize("answer", [raw(), 400, respond(body=b"\x89PNG", content_type="image/png")])
async def test_any_result_of_a_sent_write_is_stored_whole(api, start, message, answer):
    api.on("/x", answer)
    relay = await start()
    assert await relay.call(**message) == await relay.call(**message)
    assert len(api.requests) == 1


async def test_duplicates_wait_for_the_claim_and_never_take_it_over(api, start, message):
    release = asyncio.Event()
    api.on("/x", held_until(release))
    patient, hasty = await start(), await start(timeout=0.2)
    duplicates = asyncio.gather(*(patient.call(**message) for _ in range(20)))
    await until(lambda: api.requests)
    assert (await hasty.call(**message)).outcome == "outcome_unknown"
    release.set()
    assert ({answer.outcome for answer in await duplicates}, len(api.requests)) == ({"ok"}, 1)


async def test_a_claim_is_released_if_nothing_was_sent(api, start, message):
    unreachable = await start(endpoint=f"http://127.0.0.1:{free_port()}", retries=0)
    assert (await unreachable.call(**message)).outcome == "unreachable"
    assert (await (await start()).call(**message)).outcome == "ok"


async def test_a_redelivered_write_with_no_record_is_not_sent(api, start, message, monkeypatch):
    monkeypatch.setattr("toolrelay.execution.claims._WAIT_FOR_A_NOTE", 0.2)
    assert ((await (await start()).call(redelivered=True, **message)).outcome, api.requests) == ("outcome_unknown", [])


async def test_a_record_is_kept_for_a_day_in_a_form_that_later_releases_have_to_read(valkey, start, message):
    relay = await start()
    with ValkeyClient.from_url(valkey.url) as client:
        before = set(client.keys("toolrelay:write:*"))
        await relay.call(**message)
        [name] = set(client.keys("toolrelay:write:*")) - before
        assert 86_000 < client.ttl(name) <= 86_400
        client.set(name, b'{"outcome":"ok","content":"kept","media":["image/png","iVA="]}')
    stored = await relay.call(**message)
    assert (stored.content, stored.media) == ("kept", ("image/png", b"\x89P"))


async def test_with_the_ledger_down_its_writes_wait_and_everything_else_goes_on(api, in_process, message, log):
    write = function("f", api.url + "/write", method="POST")
    others = [function("read", api.url, rateLimit={"requests": 9}), write | {"name": "keyed", "idempotencyHeader": "K"}]
    with Valkey() as server:
        relay = await in_process(write, *others, ledger_url=server.url)
        assert (await relay.call(message_id="before")).outcome == "ok"
        server.kill()
        answers = await relay.turn(("f", {}), ("read", {}), ("keyed", {}), **message)
        assert [answer.outcome for answer in answers] == ["unreachable", "ok", "ok"]
        assert (await relay.call(redelivered=True, **message)).outcome == "outcome_unknown"
        server.start()
        assert [(await relay.call(**each)).outcome for each in (message, {"message_id": "before"})] == ["ok", "ok"]
        assert server.url.partition("@")[0].rpartition(":")[2] not in repr(log)
    assert len(api.requests) == 4


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
async def test_a_redelivered_put_or_delete_gets_its_stored_result(api, start, message, method):
    relay = await start(method=method)
    assert await relay.call(**message) == await relay.call(redelivered=True, **message)
    assert len(api.requests) == 1


async def test_a_result_goes_only_to_the_credentials_that_it_was_made_with(api, valkey, start, message):
    api.on("/x", {"balance": 7})
    relay = await start(parameters=[parameter("token", context="token")], headers={"X-Token": "{{token}}"})
    first, other, again = [await relay.call(context={"token": user}, **message) for user in ("ada", "bob", "ada")]
    assert (first.json, again.json, other.outcome) == ({"balance": 7}, {"balance": 7}, "outcome_unknown")
    assert "other credentials" in other.error["message"]
    assert ("balance" in other.content, len(api.requests)) == (False, 1)


async def test_a_python_function_s_result_goes_only_to_the_context_that_it_saw(valkey, in_process, message):
    relay = await in_process(modules=[shop], ledger_url=valkey.url)
    first, other, again = [
        await relay.call("credit", {"amount": 1}, context={"shop": name}, **message) for name in ("s1", "s2", "s1")
    ]
    assert (first.json["context"], again, other.outcome) == ({"shop": "s1"}, first, "outcome_unknown")


@pytest.mark.slow
async def test_claims_that_arrive_after_a_stall_do_not_block_the_retry(api, in_process):
    with Valkey("enable-debug-command yes") as server, ValkeyClient.from_url(server.url) as client:
        relay = await in_process(function("f", api.url, method="POST"), ledger_url=server.url)

        async def outcomes(prefix):
            calls = (relay.call(message_id=f"{prefix}{number}") for number in range(50))
            return {answer.outcome for answer in await asyncio.gather(*calls)}

        assert await outcomes("warm") == {"ok"}
        stall = client.connection_pool.get_connection("DEBUG")
        stall.send_command("DEBUG", "SLEEP", 4.5)
        assert await outcomes("m") == {"unreachable"}
        await asyncio.to_thread(stall.read_response)
        assert (await outcomes("m"), len(api.requests)) == ({"ok"}, 100)


async def test_a_result_is_stored_once_the_ledger_is_back(api, in_process, message):
    with Valkey() as server:
        url = api.on("/x", lambda _: server.kill() or {"number": 1})
        relay = await in_process(function("f", url, method="POST"), ledger_url=server.url)
        first = await relay.call(**message)
        server.start()
        assert (await relay.call(redelivered=True, **message), len(api.requests)) == (first, 1)


async def test_after_a_failover_writes_go_to_the_new_primary(api, valkey, in_process):
    with Valkey() as old, ValkeyClient.from_url(old.url) as demoted, ValkeyClient.from_url(valkey.url) as promoted:
        promoted.acl_setuser("failover", enabled=True, nopass=True, keys="*", commands=["+@all"])
        demoted.acl_setuser("failover", enabled=True, nopass=True, keys="*", commands=["+@all"])
        async with open_relay(f"redis://failover:x@127.0.0.1:{old.port}/0") as address:
            limited = function("f", api.url, method="POST", rateLimit={"requests": 1000, "group": uuid.uuid4().hex})
            relay = await in_process(limited, ledger_url=address.url)

            async def outcomes():
                calls = (relay.call(message_id=uuid.uuid4().hex) for _ in range(10))
                return {answer.outcome for answer in await asyncio.gather(*calls)}

            assert await outcomes() == {"ok"}
            demoted.replicaof("127.0.0.1", free_port())
            address.lead_to(valkey.url)
            assert await outcomes() == {"ok"}
            assert promoted.keys(f"toolrelay:rate*{limited['rateLimit']['group']}*")


async def test_writes_that_a_living_worker_never_started_run_once_on_redelivery(api, start, message):
    release, held = asyncio.Event(), [True]
    api.on("/x", held_until(release))
    loser, others = await start(), [await start(), await start()]
    turn = [("f", {"n": number}) for number in range(4)]
    lost = asyncio.create_task(loser.turn(*turn, owns_delivery=lambda: held[0], **message))
    await until(lambda: api.requests)
    held[0] = False
    loser.executor.note_lost_messages()
    redeliveries = asyncio.gather(*(other.turn(*turn, redelivered=True, **message) for other in others))
    release.set()
    assert [[answer.outcome for answer in answers] for answers in await redeliveries] == [["ok"] * 4] * 2
    assert ([answer.outcome for answer in await lost], len(api.requests)) == (["ok", *["interrupted"] * 3], 4)


async def test_a_write_that_was_answered_unknown_is_not_run_by_a_later_redelivery(api, start, message):
    relay = await start()
    assert (await relay.call(redelivered=True, deadline=time.monotonic(), **message)).outcome == "outcome_unknown"
    await relay.call(owns_delivery=lambda: False, **message)  # A paused worker wakes up.
    assert (await relay.call(redelivered=True, deadline=time.monotonic(), **message)).outcome == "outcome_unknown"
    assert ((await relay.call(**message)).outcome, len(api.requests)) == ("ok", 1)


async def test_a_write_that_was_answered_unsent_is_not_run_by_a_redelivery(api, start, message):
    unreachable = await start(endpoint=f"http://127.0.0.1:{free_port()}", retries=0)
    assert (await unreachable.call(**message)).outcome == "unreachable"
    answer = await (await start(timeout=0.3)).call(redelivered=True, **message)
    assert (answer.outcome, api.requests) == ("outcome_unknown", [])


async def test_a_cancelled_write_leaves_no_claim_for_a_retry_to_wait_on(api, start, message):
    api.on("/x", held_until(asyncio.Event()))
    relay = await start()
    call = asyncio.create_task(relay.call(**message))
    await until(lambda: api.requests)
    call.cancel()
    assert "cancelled this call" in (await relay.call(**message)).error["message"]


async def test_a_cut_connection_leaves_no_write_of_a_backlog_unknown(api, agent, broker, valkey, start_worker):
    release = asyncio.Event()
    keys = function("f", api.on("/x", held_until(release)) + "?n={{n}}", parameter("n"), method="POST")
    async with open_relay(broker.url) as network:
        worker = await start_worker(keys, AMQP_URL=network.url, LEDGER_URL=valkey.url)
        for turn in range(40):
            calls = [plain_call("f", {"n": f"{turn}-{step}"}) for step in range(4)]
            await agent.publish(calls, message_id=uuid.uuid4().hex)
        await until(lambda: len(api.requests) == 40)
        network.cut(b"toolrelay calls")
        await worker.logged("broker.lost")
        release.set()
        assert {(await agent.take()).outcome for _ in range(40)} == {"ok,ok,ok,ok"}
    assert len({seen.target for seen in api.requests}) == len(api.requests) == 160


async def test_a_record_with_a_newer_workers_code_affects_its_call_alone(api, valkey, start, message):
    relay = await start()
    with ValkeyClient.from_url(valkey.url) as client:
        before = set(client.keys("toolrelay:write:*"))
        await relay.call(**message)
        [name] = set(client.keys("toolrelay:write:*")) - before
        client.set(name, b'{"outcome":"postponed","content":"","media":null}')
    answers = await relay.turn(("f", {}), ("f", {"n": 1}), **message)
    assert ([answer.outcome for answer in answers], len(api.requests)) == (["outcome_unknown", "ok"], 2)
