"""Calls to Python functions."""

import asyncio
import threading
from datetime import date
from decimal import Decimal

import pytest

from tests.backends.python import shop
from tests.support import function, plain_call, until
from tests.support.catalog import write_functions
from toolrelay import CallContext, Client
from toolrelay.backends.python import backend

KEY = "sk-shop-12345678"


@pytest.fixture
async def relay(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLRELAY_SECRET_SHOP_KEY", KEY)
    shop.ran.clear()
    shop.release.clear()
    async with Client.embedded(modules=[shop], reload=False) as client:
        yield client
    shop.release.set()


async def test_the_definition_comes_from_the_annotations_and_the_docstring(relay):
    tools = {each["name"]: each for each in await relay.tools("anthropic")}
    order = tools["order"]["input_schema"]
    assert (tools["order"]["description"], order["required"]) == ("Place an order,\nfor a day.", ["lines", "day"])
    assert order["properties"]["lines"]["description"] == "What to order."
    assert order["properties"]["json"] == {"type": "integer", "minimum": 1, "description": "Its own", "default": 1}
    assert order["properties"]["note"] == {"type": "string", "maxLength": 9}
    assert [list(tools[name]["input_schema"]["properties"]) for name in ("credit", "sign")] == [["amount"], ["name"]]


async def test_an_access_token_of_the_worker_is_redacted_in_a_result(api, tmp_path):
    token = "access-0123456789"
    auth = {"type": "oauth2", "tokenUrl": api.on("/token", {"access_token": token})}
    folder = write_functions(tmp_path, [function("f", api.url, auth=auth)])
    async with Client.embedded(folder, modules=[shop], reload=False) as relay:
        await relay.call("f")
        result = await relay.call("order", {"lines": [{"title": token, "price": 1}], "day": "2027-01-02"})
    assert result.json()["title"] == "[redacted]"


async def test_a_plain_def_gets_python_values_in_a_thread(relay):
    price = "12345678901234567890.123456789"
    result = await relay.call(
        "order", f'{{"lines": [{{"title": "tea", "price": {price}}}], "day": "2027-01-02", "note": null}}'
    )
    assert result.content == f'{{"title":"tea","price":"{price}","size":"small"}}'
    ((*arguments, thread),) = shop.ran
    assert arguments == [[shop.Line(title="tea", price=Decimal(price))], date(2027, 1, 2), 1, None, "1234"]
    assert thread is not threading.current_thread()


async def test_what_only_pydantic_refuses_is_refused_before_the_function_runs(relay):
    result = await relay.call("order", {"lines": [{"title": "moon", "price": 1}], "day": "soon", "json": 0})
    assert (result.outcome, shop.ran) == ("invalid_arguments", [])
    assert all(words in result.content for words in ("at 0.title: we do not sell that", "'day' is not", "'json'"))


async def test_the_call_context_has_the_actor_the_context_and_a_key_for_each_call(relay):
    options = {"actor": {"user": "ada"}, "context": {"shop": "s1", "token": "tok-1234567890"}}
    results = [await relay.call("credit", {"amount": 1}, message_id=id, **options) for id in "aab"]
    context = {"shop": "s1", "token": "[redacted]"}
    assert results[0].json() == {"amount": 1, "actor": {"user": "ada"}, "user": "ada", "context": context}
    assert shop.ran[0] == shop.ran[1] != shop.ran[2]


async def test_an_approval_covers_the_context_but_for_its_credentials(relay):
    asked = await relay.call("credit", {"amount": 101}, context={"shop": "s1", "token": "one"})
    for context, outcome in (
        ({"shop": "s2", "token": "one"}, "approval_required"),
        ({"shop": "s1", "token": "two"}, "ok"),
    ):
        assert (
            await relay.call("credit", {"amount": 101}, context=context, approved=asked.approval)
        ).outcome == outcome
    assert len(shop.ran) == 1


async def test_secrets_reach_the_function_and_not_its_result(relay):
    assert (await relay.call("sign")).json() == [len(KEY), "[redacted]"]
    missing = await relay.call("sign", {"name": "OTHER"})
    assert (missing.outcome, "The secret OTHER is not set" in missing.content) == ("auth_failed", True)


async def test_kinds_of_result(relay):
    text, none, nan, file, odd = [await relay.call("give", {"kind": k}) for k in ("text", "none", "nan", "file", "odd")]
    assert [text.content, none.content, nan.content, odd.outcome] == ["plain", "null", "[null]", "bad_response"]
    assert "image/png" in file.content


@pytest.mark.parametrize("name", ["fail", "fail_in_thread"])
async def test_only_a_tool_error_says_that_a_write_did_nothing(relay, log, name):
    refused = await relay.call(name, {"kind": "tool"})
    assert (refused.outcome, refused.json()["error"]["message"]) == ("api_error", "hunter2 [redacted]")
    for kind in ("value", "timeout", "cancel", "stop", "exit"):
        result = await relay.call(name, {"kind": kind})
        assert (result.outcome, "hunter2" in result.content) == ("outcome_unknown", False)
    assert len([line for line in log if line["event"] == "function.raised"]) == 5
    assert "hunter2" not in str(log)


async def test_a_detailed_log_has_an_exceptions_text_redacted(relay, log):
    assert (await relay.call("fail_read", {"kind": "value"})).outcome == "internal_error"
    assert [line["cause"] for line in log if line["event"] == "function.raised"] == ["hunter2 [redacted]"]


async def test_calls_that_outlive_their_timeout_are_abandoned_in_a_bounded_pool(relay, monkeypatch):
    monkeypatch.setattr(backend, "SPARE_THREADS", 1)
    assert (await relay.call("stubborn")).outcome == "outcome_unknown"
    outcomes = [(await relay.call("hang")).outcome for _ in range(4)]
    assert outcomes == ["outcome_unknown"] * 3 + ["rate_limited"]
    assert (await relay.call("wrapped", {"number": 1})).content == "2"
    await until(lambda: sorted(shop.ran) == ["guard", "hang", "hang", "hang"])
    shop.release.set()

    async def runs_again():
        return (await relay.call("hang")).ok

    await until(runs_again)


async def test_an_async_def_that_blocks_the_loop_is_named(relay, log):
    assert (await relay.call("block")).ok
    assert [line["function"] for line in log if line["event"] == "function.blocking"] == ["block"]


def test_a_decorated_function_stays_callable():
    result = asyncio.run(shop.credit(5, CallContext(actor={"user": "ada"})))
    assert (result["amount"], result["user"]) == (5, "ada")


@pytest.mark.slow
async def test_a_worker_serves_a_module_beside_its_files(agent, start_worker, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=":")
    worker = await start_worker(MODULES=shop.__name__)
    assert (await agent.ask(plain_call("wrapped", {"number": 1}))).body["content"] == "2"
    assert "outcome_unknown" in str((await agent.ask(plain_call("hang"))).body)
    assert await worker.stop() == 0
