"""Built-in tools, and `call_tool`, which has to be exactly the call that it stands for."""

import asyncio
import json
import time
import uuid

import pytest

from tests.support import function, parameter
from tests.support.catalog import write_functions
from toolrelay import Client
from toolrelay.core.calls import Actor, Call, Envelope
from toolrelay.core.outcomes import CallResult, Outcome
from toolrelay.execution.admission import extend_deadline
from toolrelay.execution.builtins.base import Builtin
from toolrelay.execution.builtins.registry import BUILTINS

TIMES = ("queued_ms", "duration_ms", "upstream_ms")


def wrapped(name, arguments):
    return "call_tool", {"name": name, "arguments": arguments}


def wrapped_as_text(name, arguments):
    return "functions.call_tool", {"name": name, "arguments": json.dumps(arguments)}


@pytest.fixture
async def shop(log, api, in_process):
    amount = parameter("amount", "integer", required=True)
    return await in_process(
        function("charge", api.url + "/charge/{{amount}}", amount, method="POST", approval=True, audit=True),
        function("keyed", api.url + "/keyed", method="POST", idempotencyHeader="Idempotency-Key"),
        function("note", api.url + "/note", method="POST"),
        function("read", api.url + "/read"),
        function("optional", api.on("/optional", 404), onError="Ignore"),
        function("off", api.url) | {"isActive": False},
    )


@pytest.mark.parametrize("wrap", [wrapped, wrapped_as_text])
@pytest.mark.parametrize(
    "envelope", [{}, {"redelivered": True}, {"only": ("!note", "!charge")}, {"actor": Actor("acme", "ada")}]
)
async def test_call_tool_gives_the_same_results_requests_and_log_lines(api, shop, log, wrap, envelope):
    async def observe(turn):
        api.requests.clear()
        log.clear()
        first = await shop.turn(*turn, message_id="m", **envelope)
        digests = tuple(each.error["approval"] for each in first if '"approval"' in each.content)
        second = await shop.turn(*turn, message_id="m", approved=digests[:1], declined=digests[1:], **envelope)
        third = await shop.turn(*turn, message_id="m", approved=digests, approver="grace", **envelope)
        lines = [{key: value for key, value in line.items() if key not in TIMES} for line in log]
        sent = [(seen.target, seen.headers.get("Idempotency-Key")) for seen in api.requests]
        return first, second, third, sorted(lines, key=lambda line: line["tool_call_id"]), sent

    turn = [
        *[("read", {}), ("note", {}), ("optional", {}), ("keyed", {}), ("off", {}), ("nothing", {})],
        *[("charge", {"amount": amount}) for amount in ("1", 2, "many")],
    ]
    direct = await observe(turn)
    assert any(key for _, key in direct[-1]) or envelope.get("redelivered")
    assert await observe([wrap(*call) for call in turn]) == direct


async def test_equal_calls_with_no_id_need_a_yes_each_however_they_are_made(shop):
    calls = [Call(None, *call) for call in (("charge", {"amount": 1}), *[wrapped("charge", {"amount": 1})] * 2)]
    assert len({job.state.details["approval"] for job in shop.executor.admit(calls, Envelope()).jobs}) == 3


@pytest.mark.parametrize("arguments", [{}, {"name": 1}, {"name": "charge", "amount": 1}, ["read"], "{"])
async def test_a_malformed_call_tool_sends_nothing(api, shop, arguments):
    assert (await shop.call("call_tool", arguments)).outcome == "invalid_arguments"
    assert api.requests == []


async def test_a_call_tool_that_was_cut_off_is_not_sent(shop):
    [result] = await shop.executor.run_turn([Call("c", *wrapped("note", {}), is_cut_off=True)], Envelope())
    assert "token limit" in result.content


async def test_a_default_deadline_gives_way_to_the_timeout_of_a_function_in_call_tool(api, in_process):
    catalog = (await in_process(function("slow", api.url, timeout=300))).executor.catalog.current
    envelope = Envelope(deadline=time.monotonic() + 120, is_extendable=True)
    assert extend_deadline([Call("c", *wrapped("slow", {}))], envelope, catalog, 30) > 300


async def test_a_function_of_the_same_name_wins(api, in_process):
    shop = await in_process(function("call_tool", api.url + "/own/{{name}}", parameter("name")))
    assert (await shop.call("call_tool", {"name": "x"})).outcome == "ok"
    assert api.paths() == ["/own/x"]


async def test_a_builtin_is_listed_with_its_functions_and_runs_like_any_call(monkeypatch, tmp_path, log):
    async def run(call):
        await asyncio.sleep(call.arguments["seconds"])
        return CallResult(Outcome.OK, call.envelope.actor.user)

    seconds = parameter("seconds", "integer", default=0)
    monkeypatch.setitem(BUILTINS, "who", Builtin("who", "", [seconds], run, lambda each: each.name == "b"))
    folder = write_functions(tmp_path, [function(name, "https://api.example") for name in "ab"])
    async with Client.embedded(folder, timeout=0.3) as relay:
        assert [tool["name"] for tool in await relay.tools("plain", only="a")] == ["a"]
        assert [tool["name"] for tool in await relay.tools("plain", only="b")] == ["b", "who"]
        assert (await relay.call(*wrapped("who", {}), actor={"user": "ada"}, only="b")).content == "ada"
        assert (await relay.call("who", {"seconds": "soon"})).outcome == "invalid_arguments"
        assert (await relay.call("who", {"seconds": 60})).outcome == "timeout"
    assert [line["function"] for line in log if line["event"] == "call.finished"] == ["who"] * 3


async def test_the_ledger_knows_a_write_whichever_way_it_was_called(api, in_process, valkey):
    shop = await in_process(function("note", api.on("/note", {"id": 1}), method="POST"), ledger_url=valkey.url)
    message = {"message_id": uuid.uuid4().hex}
    first = await shop.call(*wrapped("note", {}), **message)
    assert await shop.call(*wrapped("note", {}), redelivered=True, **message) == first
    assert await shop.call("note", {}, **message) == first
    assert (first.outcome, api.paths()) == ("ok", ["/note"])
