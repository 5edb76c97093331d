"""A worker that loses its connections comes back, and sends nothing twice."""

import signal

import pytest
from yarl import URL

from tests.support import function, plain_call, until
from tests.support.processes import toolrelay
from tests.support.relay import open_relay
from toolrelay.local.process import free_port

TWO_WRITES = [plain_call("slowWrite", id="first"), plain_call("write", id="second")]


@pytest.mark.parametrize("name", [b"", b"toolrelay calls", b"toolrelay replies"])
async def test_a_write_under_way_outlives_its_channel_and_no_further_one_starts(
    name, working, relay, agent, api, logged, release
):
    async with working(relay.url):
        await logged("worker.ready")
        await agent.publish(TWO_WRITES)
        await until(api.paths)
        relay.cut(name)
        assert (await agent.take()).outcome == "outcome_unknown,outcome_unknown"
        release.set()
        *_, first, second = await logged("call.finished", 4)
        assert (first["tool_call_id"], first["outcome"], first["http_status"]) == ("first", "ok", 200)
        assert (second["tool_call_id"], second["outcome"]) == ("second", "interrupted")
        assert (await agent.ask(plain_call("read"))).outcome == "ok"
    assert api.paths() == ["/slow-write", "/read"]


async def test_a_silent_connection_is_given_up_and_its_turn_is_not_answered_in_part(
    working, relay, agent, api, logged, release
):
    async with working(relay.url + "?heartbeat=1") as worker:
        await logged("worker.ready")
        await agent.publish([plain_call("slowWrite"), plain_call("read")])
        await until(api.paths)
        relay.mute(b"toolrelay calls")  # The link for replies still works.
        await until(lambda: not worker.is_consuming)
        release.set()
        assert (await logged("broker.lost"))[0]["cause"] == "the broker has gone silent"
        assert (await agent.take()).outcome == "outcome_unknown,ok"
    assert await agent.waiting(agent.results) == 0


async def test_a_paused_worker_wakes_up_and_starts_no_write_that_was_handed_on(
    start_worker, functions, broker, agent, api, release
):
    worker = await start_worker(*functions, AMQP_URL=broker.url + "?heartbeat=1")
    await agent.publish(TWO_WRITES)
    await until(api.paths)
    worker.signal(signal.SIGSTOP)
    release.set()
    await agent.until_waiting(1)
    worker.signal(signal.SIGCONT)
    assert (await agent.take()).outcome == "outcome_unknown,outcome_unknown"
    assert await worker.stop() == 0
    assert api.paths() == ["/slow-write"]


async def test_a_call_is_not_acked_before_its_reply_is_confirmed(
    start_worker, working, functions, broker, relay, agent, api
):
    worker = await start_worker(*functions, AMQP_URL=relay.url)
    relay.stall_on = agent.results.encode()
    await agent.publish(plain_call("write"))
    await relay.stalled.wait()
    # By the time that this one is logged, an early ack of the first would have left.
    await agent.publish(plain_call("missing"))
    await worker.logged("call.finished", 2)
    await worker.kill()
    await agent.until_waiting(2)
    assert await agent.waiting(agent.results) == 0
    async with working(broker.url):
        assert [(await agent.take()).outcome for _ in range(2)] == ["outcome_unknown"] * 2
    assert api.paths() == ["/write"]


@pytest.mark.parametrize("reply_to", [None, "missing"])
async def test_a_large_reply_gives_its_room_back_however_it_ends(
    working, functions, relay, agent, api, logged, reply_to
):
    functions.append(function("large", api.on("/large", ["x" * 200_000]), response={"maxBytes": 10**6}))
    async with working(relay.url) as worker:
        await logged("worker.ready")
        budget = worker._executor.responses
        free, relay.stall_on = budget.free, b"x" * 100
        await agent.publish(plain_call("large"), reply_to=reply_to)
        await relay.stalled.wait()
        assert budget.free < free
        relay.stall_on = None
        relay.cut(b"replies")
        assert len((await agent.take(reply_to and agent.dead)).message.body) > 200_000
    assert (budget.free, len(api.requests), await agent.waiting()) == (free, 2, 0)


async def test_a_slow_call_holds_back_no_ack_and_is_not_acked_by_another(working, relay, agent, logged, release):
    async with working(relay.url, concurrency=2):
        await logged("worker.ready")
        await agent.publish(plain_call("slowWrite", id="slow"))
        # With room for two, each of these arrives only after the ack of the one before.
        for number in range(10):
            assert (await agent.ask(plain_call("read", id=str(number)))).body["tool_call_id"] == str(number)
        relay.cut()
        while (reply := await agent.take()).body["tool_call_id"] != "slow":
            assert reply.body["tool_call_id"] == "9"
        assert reply.outcome == "outcome_unknown"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda url: url.with_password("hunter2-hunter2"), "refused the user name or password"),
        (lambda url: url.with_path("/nowhere"), "virtual host does not exist"),
        (lambda url: url.with_port(free_port()), "Nothing listens there"),
        (lambda url: url.with_host("localhost").with_port(free_port()), "Nothing listens there"),
        (lambda url: url.with_scheme("amqps"), "TLS"),
    ],
)
async def test_a_wrong_url_gives_a_clear_line_without_the_password_and_another_try(
    change, cause, working, broker, logged, log
):
    url = change(URL(broker.url))
    async with working(str(url)):
        first, second, *_ = await logged("broker.unreachable", 2)
    assert cause in first["cause"]
    assert first["retry_in_s"] < second["retry_in_s"]
    assert url.password not in str(log)


async def test_a_server_that_is_no_broker_is_named_as_such(working, api, logged):
    async with working(f"amqp://{api.host}"):
        assert "does not speak AMQP" in (await logged("broker.unreachable"))[0]["cause"]


async def test_a_load_balancer_with_no_broker_behind_it_is_tried_again(working, logged):
    async with open_relay(f"amqp://127.0.0.1:{free_port()}") as balancer, working(balancer.url):
        assert all("hung up" in line["cause"] for line in await logged("broker.unreachable", 2))


async def test_a_command_does_not_wait_for_a_broker():
    done = await toolrelay("dead", "list", AMQP_URL=f"amqp://me:hunter2@127.0.0.1:{free_port()}")
    assert (done.code, "Nothing listens there" in done.err, "hunter2" in done.err) == (1, True, False)
