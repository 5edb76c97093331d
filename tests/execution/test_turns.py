import asyncio
import gc
import time

import pytest

from tests.support import function, parameter, until
from tests.support.api import held_until
from toolrelay.core.calls import Actor
from toolrelay.core.process import collector_paused
from toolrelay.execution.jobs import Job
from toolrelay.execution.scheduling.shares import Shares


async def test_neighbouring_reads_run_side_by_side_and_a_write_runs_alone_in_its_place(api, in_process):
    gates = {name: asyncio.Event() for name in ("read", "write", "later")}
    relay = await in_process(
        function("read", api.on("/read", held_until(gates["read"]))),
        function("write", api.on("/write", held_until(gates["write"], 400)), method="PUT"),
        function("later", api.on("/later", held_until(gates["later"]))),
    )
    calls = [("read", {}), ("write", {"refused": 1}), ("read", {}), ("write", {}), ("later", {})]
    turn = asyncio.create_task(relay.turn(*calls))
    for gate, so_far in zip(gates.values(), (2, 3, 4), strict=True):
        await until(lambda so_far=so_far: len(api.requests) >= so_far)
        assert api.paths() == ["/read", "/read", "/write", "/later"][:so_far]
        gate.set()
    assert [answer.outcome for answer in await turn] == ["ok", "invalid_arguments", "ok", "http_error", "ok"]


@pytest.fixture
async def crowded(api, in_process):
    """Reads have two slots beside their turns' own. Each request is answered when the semaphore is released."""
    answers = asyncio.Semaphore(0)

    async def read(request):
        await answers.acquire()
        return {"n": request.query["n"]}

    relay = await in_process(function("f", api.on("/x", read) + "?n={{n}}", parameter("n")))
    relay.executor.scheduling.side_by_side = Shares(2)
    return relay, answers


def reads(names):
    return [("f", {"n": name}) for name in names]


async def test_reads_beyond_the_slots_are_counted_as_waiting_and_keep_their_places(api, crowded):
    relay, answers = crowded
    scheduling = relay.executor.scheduling
    turn = asyncio.create_task(relay.turn(*reads("abcdefgh")))
    for sent in range(3, 9):
        await until(lambda sent=sent: len(api.requests) >= sent)
        assert relay.executor.calls_in_flight <= 3
        assert scheduling.room.scheduler.waiting_calls == 8 - sent
        answers.release()
        if sent == 7:  # The last has a ticket, and the turn's own slot is of no use to it.
            answers.release()
    answers.release()
    assert [answer.content for answer in await turn] == [f'{{"n":"{name}"}}' for name in "abcdefgh"]
    assert scheduling.side_by_side.running == scheduling.turns.running == 0


async def test_a_long_turn_leaves_its_slots_to_another_tenant_who_waits(api, crowded):
    relay, answers = crowded
    busy = asyncio.create_task(relay.turn(*reads("b" * 20), actor=Actor("busy")))
    await until(lambda: len(api.requests) == 3)
    quiet = asyncio.create_task(relay.turn(*reads("qq"), actor=Actor("quiet")))
    await until(lambda: len(api.requests) == 4)
    for _ in range(3):
        answers.release()
    await until(lambda: len(api.requests) == 7)
    assert [request.query["n"] for request in api.requests].count("q") == 2
    for _ in range(19):
        answers.release()
    assert {answer.outcome for answer in await busy + await quiet} == {"ok"}


async def test_reads_that_still_wait_for_a_slot_at_the_deadline_are_expired(crowded):
    relay, _ = crowded
    answers = await relay.turn(*reads("abcdefgh"), deadline=time.monotonic() + 0.3)
    assert [answer.outcome for answer in answers] == ["timeout"] * 3 + ["expired"] * 5


async def test_failed_calls_leave_memory_without_the_garbage_collector(api, in_process):
    relay = await in_process(function("fails", api.on("/x", 404)))
    gc.collect()  # Earlier tests' jobs may still be among the youngest objects.
    with collector_paused():
        answers = await relay.turn(("fails", {}), ("fails", {"refused": 1}), ("failz", {}))
        await asyncio.sleep(0)
        jobs = [each for each in gc.get_objects(0) if type(each) is Job]
    assert [answer.outcome for answer in answers] == ["http_error", "invalid_arguments", "unknown_function"]
    assert not jobs


async def test_a_name_may_have_a_providers_prefix_and_a_near_miss_gets_a_hint(api, in_process):
    relay = await in_process(
        function("getUser", api.url), function("off", api.url, isActive=False), function("bad", "x")
    )
    names = ["functions.getUser", "default_api.getUser", "get_user", "off", "bad"]
    answers = await relay.turn(*((name, {}) for name in names))
    assert [answer.outcome for answer in answers] == ["ok", "ok", "unknown_function"] + ["function_inactive"] * 2
    assert "Did you mean 'getUser'?" in answers[2].content


@pytest.mark.parametrize(
    ("keys", "setting", "content"),
    [
        ({"onError": "Ignore"}, "Handle", '{"ignored":true}'),
        ({"onError": "ignore", "fallback": {"stock": None}}, "Handle", '{"stock":null}'),
        ({"fallback": "No data."}, "Ignore", "No data."),
        ({"onError": "Handle"}, "Ignore", None),
        ({}, "Default", None),
    ],
)
async def test_an_ignored_error_gives_the_fallback_and_keeps_its_true_code(
    api, in_process, log, keys, setting, content
):
    answer = await (await in_process(function("f", api.on("/x", 404), **keys), on_error=setting)).call()
    assert (answer.outcome, log[-1]["outcome"], answer.is_error) == ("http_error", "http_error", content is None)
    assert answer.content == content if content else answer.error["status"] == 404


@pytest.mark.parametrize(
    ("own", "workers", "events"),
    [
        ("Default", "Default", ["call.finished"]),
        ("Default", "Release", []),
        ("Release", "Detailed", []),
        ("Debug", "Release", ["call.finished"]),
        ("Detailed", "Debug", ["http.request", "http.response", "call.finished"]),
    ],
)
async def test_a_functions_log_level_overrides_the_workers(api, in_process, log, own, workers, events):
    relay = await in_process(function("f", api.url + "?a={{a}}", parameter("a"), logLevel=own), log_level=workers)
    await relay.call("f", {"a": "private"})
    assert [line["event"] for line in log] == events
    assert ("private" in repr(log)) is (own == "Detailed")


@pytest.mark.parametrize(
    ("only", "offered"),
    [
        (None, "getA getB pay"),
        ((), ""),
        (("get*",), "getA getB"),
        (("getA", "tag:money"), "getA pay"),
        (("tag:*",), ""),
        (("*", "!pay"), "getA getB"),
        (("!getA", "get*"), "getB"),
        (("!get*",), "pay"),
        (("!tag:money", "! getB"), "getA"),
        (("pay", "!tag:money"), ""),
    ],
)
async def test_only_limits_what_is_listed_and_what_runs(api, in_process, only, offered):
    functions = [function("getA", api.url), function("getB", api.url), function("pay", api.url, tags=["money"])]
    relay = await in_process(*functions)
    answers = {each["name"]: await relay.call(each["name"], only=only) for each in functions}
    assert [each.name for each in relay.executor.offered(only)] == offered.split()
    for name, answer in answers.items():
        assert answer.outcome == ("ok" if name in offered else "unknown_function")
    assert "pay" not in (await relay.call("pai", only=("get*",))).content


@pytest.fixture
async def bank(api, in_process):
    parameters = parameter("amount", "number"), parameter("user", context="user", default="me")
    keys = {"method": "POST", "body": {"amount": "{{amount}}", "user": "{{user}}"}}
    return await in_process(
        function("pay", api.url + "/pay", *parameters, **keys, approval={"when": "amount > `100.10`"}),
        function("close", api.url + "/close", method="POST", approval=True, onError="Ignore"),
        function("note", api.url + "/note", method="PUT"),
        function("read", api.url + "/read"),
    )


async def test_anything_but_false_needs_approval(bank):
    amounts = [{"amount": "100.10"}, {"amount": "100.100000000000000001"}, {}]
    assert [(await bank.call("pay", each)).outcome for each in amounts] == ["ok"] + ["approval_required"] * 2
    assert "approval" in (await bank.call("close")).error


async def test_a_digest_fits_only_the_same_call_and_no_model_can_supply_it(api, bank):
    approved = ((await bank.call("pay", {"amount": 500})).error["approval"],)
    others = [
        await bank.call("pay", {"amount": 501}, approved=approved),
        await bank.call("pay", {"amount": 500}, approved=approved, context={"user": "you"}),
        (await bank.turn(("read", {}), ("pay", {"amount": 500}), approved=approved))[1],
    ]
    assert [answer.outcome for answer in others] == ["approval_required"] * 3
    assert (await bank.call("pay", {"amount": 500, "approved": approved[0]})).outcome == "invalid_arguments"
    assert (await bank.call("pay", {"amount": 500}, approved=approved)).outcome == "ok"
    assert api.paths() == ["/read", "/pay"]


async def test_a_turn_that_needs_approval_changes_nothing_until_it_comes_again(api, bank):
    calls = [("note", {}), ("read", {}), ("close", {}), ("pay", {"amount": 1})]
    answers = await bank.turn(*calls)
    assert [answer.outcome for answer in answers] == ["approval_required", "ok"] + ["approval_required"] * 2
    again = await bank.turn(*calls, approved=(answers[2].error["approval"],))
    assert [answer.outcome for answer in again] == ["ok"] * 4
    assert api.paths() == ["/read", "/note", "/read", "/close", "/pay"]
