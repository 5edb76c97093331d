import asyncio

import pytest

from tests.support import function, parameter, until
from tests.support.api import held_until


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
