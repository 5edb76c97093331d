import asyncio
import json
from decimal import Decimal

import pytest

from tests.support import function, parameter, until
from tests.support.api import held_until
from tests.support.catalog import write_functions
from tests.support.model import Say
from tests.support.strict_model import PROVIDERS, codes_in, every_model_api, results_in
from toolrelay import Client, ToolrelayError, ToolrelayWarning
from toolrelay.agent.chat import chat
from toolrelay.agent.history import History

OPENAI = PROVIDERS[0]
LOOK_UP, ORDER, REFUND = ("getProduct", {"id": 7}), ("order", {"id": 7}), ("refund", {"amount": 5})
CITY = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"minimum": 0.5}}, "required": ["city"]}
WEATHER = [{"name": "weather", "description": "The forecast", "parameters": CITY}]


def table(path):
    return [(row.role, row.name) for row in History(path).rows]


@every_model_api
async def test_the_model_gets_the_tools_and_their_results_and_each_step_is_saved(model, shop, provider, tmp_path):
    model.will(Say("Let me look.", [LOOK_UP, ("getProduct", {"id": "x"})]), "It is a teapot.")
    answer = await chat("What is 7?", model=provider, client=shop, history=(path := tmp_path / "chat.csv"))
    assert answer.text == "It is a teapot."
    assert [tool.get("function", tool)["name"] for tool in model.requests[0]["tools"]] == [
        "getProduct",
        "order",
        "refund",
    ]
    assert results_in(model.requests[1])[0] == '{"id":7,"name":"Teapot"}'
    assert codes_in(model.requests[1]) == ["ok", "invalid_arguments"]
    calls, results = [("assistant", "getProduct")] * 2, [("tool", "getProduct")] * 2
    assert table(path) == [("user", ""), ("assistant", ""), *calls, *results, ("assistant", "")]


async def test_calls_go_through_workers(model, broker, queue, start_worker, shop_functions, api):
    await start_worker(*shop_functions)
    model.will(Say(calls=[LOOK_UP, REFUND]), "Done.")
    async with Client(broker.url, queue=queue) as client:
        await chat("Refund it", model=OPENAI, client=client, approve=lambda _: True)
    assert (codes_in(model.requests[1]), api.paths().count("/refunds")) == (["ok", "ok"], 1)


async def test_context_reaches_the_api_and_never_the_model(model, api, tmp_path):
    mine = function("mine", api.url + "/mine?user={{user}}", parameter("user", context="user"))
    model.will(Say(calls=[("mine", {})]), "Done.")
    async with Client.embedded(write_functions(tmp_path, [mine]), reload=False) as client:
        await chat("Mine?", model=OPENAI, client=client, context={"user": "ada-1815"})
    assert api.requests[0].query["user"] == "ada-1815"
    assert "ada-1815" not in json.dumps(model.requests)


async def test_a_catalog_with_nothing_to_offer_is_pointed_out(model, shop_folder):
    model.will("Hi")
    async with Client.embedded(shop_folder, only="nothing", reload=False) as client:
        with pytest.warns(ToolrelayWarning, match="has no tools"):
            await chat("Hello", model=OPENAI, client=client)


async def test_the_loop_ends_at_its_limit_and_can_be_taken_up(model, shop):
    model.will(*[Say(calls=[LOOK_UP])] * 2, "At last.")
    with pytest.raises(ToolrelayError, match="limit of 2 turns"):
        await chat("Go", model=OPENAI, client=shop, max_turns=2, history=(history := []))
    assert len(model.requests) == 2
    assert (await chat(model=OPENAI, client=shop, history=history)).text == "At last."


@every_model_api
async def test_a_call_that_the_token_limit_cut_off_is_not_made(model, shop, api, provider):
    model.will(Say(calls=[LOOK_UP, ORDER], is_cut_off=True), Say("I could n", is_cut_off=True))
    answer = await chat("Order it", model=provider, client=shop)
    assert (api.paths(), codes_in(model.requests[1])) == (["/products/7"], ["ok", "invalid_arguments"])
    assert (answer.text, answer.is_cut_off) == ("I could n", True)


async def test_a_turn_over_the_limit_is_recorded_as_not_sent(model, shop, api):
    model.will(Say(calls=[ORDER] * 129), "Too many.")
    await chat("Order", model=OPENAI, client=shop)
    assert (api.paths(), set(codes_in(model.requests[1]))) == ([], {"invalid_message"})


async def test_a_write_that_was_interrupted_is_never_sent_again(model, shop, api, tmp_path):
    api.on("/orders", held_until(release := asyncio.Event()))
    model.will(Say(calls=[LOOK_UP, ORDER]), "I will check.")
    running = asyncio.create_task(chat("Order it", model=OPENAI, client=shop, history=(path := tmp_path / "chat.csv")))
    await until(lambda: "/orders" in api.paths())
    assert table(path)[-1] == ("assistant", "order")
    running.cancel()
    await asyncio.wait([running])
    release.set()
    await chat(model=PROVIDERS[1], client=shop, history=path)
    assert (api.paths(), codes_in(model.requests[1])) == (
        ["/products/7", "/orders"],
        ["interrupted", "outcome_unknown"],
    )
    assert "first check whether it did" in results_in(model.requests[1])[1]
    assert table(path)[3:] == [("tool", "getProduct"), ("tool", "order"), ("assistant", "")]


async def test_a_request_is_not_saved_twice_after_a_run_that_failed(model):
    with pytest.raises(ToolrelayError, match="script has ended"):
        await chat("Hello", model=OPENAI, history=(history := []))
    model.will("Hi")
    await chat("Hello", model=OPENAI, history=history)
    assert history == [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]


@pytest.mark.parametrize(
    ("verdict", "sent", "codes"),
    [
        (True, ["/products/7", "/orders", "/refunds", "/products/7"], ["ok", "ok", "ok"]),
        (False, ["/products/7"], ["declined", "declined", "ok"]),
        ("no", ["/products/7"], ["declined", "declined", "ok"]),
        (None, ["/products/7"], ["approval_required", "approval_required", "ok"]),
    ],
)
async def test_the_writes_of_a_turn_wait_for_the_approval_of_one(model, shop, api, verdict, sent, codes):
    model.will(Say(calls=[ORDER, REFUND, LOOK_UP]), "Done.")
    await chat("Swap it", model=OPENAI, client=shop, approve=None if verdict is None else lambda _: verdict)
    assert (api.paths(), codes_in(model.requests[1])) == (sent, codes)


async def test_after_one_yes_and_one_no_a_read_sees_the_approved_write_alone(model, shop, api):
    model.will(Say(calls=[("refund", {"amount": 500}), REFUND, ORDER, LOOK_UP]), "Done.")
    await chat("Refund", model=OPENAI, client=shop, approve=lambda result: "500" not in result.arguments)
    assert codes_in(model.requests[1]) == ["declined", "ok", "declined", "ok"]
    assert api.paths() == ["/products/7", "/refunds", "/products/7"]


async def test_each_call_is_approved_on_its_own_and_thinking_costs_no_time(model, shop, api):
    async def only_small_ones(result):
        await asyncio.sleep(0.8)
        return json.loads(result.arguments)["amount"] < 10

    model.will("Ready.", Say(calls=[("refund", {"amount": 500}), REFUND]), "Done.")
    await chat("Load the SDK", model=OPENAI)
    await chat("Refund", model=OPENAI, client=shop, approve=only_small_ones, timeout=1.5)
    assert [seen.json for seen in api.requests] == [{"amount": 5}]
    assert "the user declined" in results_in(model.requests[2])[0]


async def test_a_stop_at_the_question_is_recorded_as_not_sent(model, shop):
    def leave(_result):
        raise EOFError

    model.will(Say(calls=[REFUND]))
    with pytest.raises(EOFError):
        await chat("Refund", model=OPENAI, client=shop, approve=leave, history=(history := []))
    assert "approval_required" in history[-1]["content"]


async def test_the_timeout_ends_a_slow_call_with_its_outcome_on_record(model, shop, api):
    api.on("/orders", held_until(asyncio.Event()))
    model.will("Ready.", Say(calls=[ORDER]))
    await chat("Load the SDK", model=OPENAI)
    with pytest.raises(ToolrelayError, match=r"within the timeout of 1\.5 s"):
        await chat("Order", model=OPENAI, client=shop, timeout=1.5, history=(history := []))
    assert "outcome_unknown" in history[-1]["content"]


@every_model_api
async def test_the_callers_tool_waits_for_the_callers_row(model, shop, api, provider):
    model.will(Say(calls=[("weather", {"city": "Oslo"}), ORDER]), "Rain, and ordered.")
    options = {"model": provider, "client": shop, "tools": WEATHER, "history": (history := [])}
    waiting = [{"id": "call_1", "name": "weather", "arguments": {"city": "Oslo"}}]
    assert (await chat("Weather?", **options)).calls == waiting
    assert (await chat(**options)).calls == waiting
    with pytest.raises(ToolrelayError, match="call_1 to weather waits for its result"):
        await chat("Well?", **options)
    history.append({"role": "tool", "content": "Rain", "tool_call_id": "call_1"})
    assert (await chat(**options)).text == "Rain, and ordered."
    assert (results_in(model.requests[1]), api.paths()) == (["Rain", '{"ok":true}'], ["/orders"])
    assert json.dumps(CITY["properties"]) in json.dumps(model.requests[0]["tools"][-1])


async def test_the_model_mends_a_bad_call_before_the_caller_sees_it(model):
    bad = [("weather", {}), ("weather", '{"city": "Os'), ("wether", {})]
    model.will(Say(calls=bad), Say(calls=[("weather", '{"city": "Oslo", "days": 1.00000000000000000001}')]))
    answer = await chat("Weather?", model=OPENAI, tools=WEATHER)
    assert codes_in(model.requests[1]) == ["invalid_arguments", "invalid_arguments", "unknown_function"]
    assert answer.calls[0]["arguments"]["days"] == Decimal("1.00000000000000000001")


async def test_tools_come_from_a_spreadsheet_in_either_form_of_parameters(model, tmp_path):
    (path := tmp_path / "Tools.CSV").write_text(
        "\ufeffOur tools;;;\r\nName;Description;Parameters;Owner\r\nnow;The time;;Ada\r\n;;;\r\n"
        'weather;The forecast;"[{""name"": ""city"", ""type"": ""string"", ""required"": true}]";\r\n'
    )
    model.will("Hi")
    await chat("Hello", model=OPENAI, tools=path)
    tools = [tool["function"] for tool in model.requests[0]["tools"]]
    assert [(tool["name"], tool["parameters"]["required"]) for tool in tools] == [("now", []), ("weather", ["city"])]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [{"name": "a b"}]}, "Tool 1: 'name'"),
        ({"tools": [{"name": "a", "parameters": "{"}]}, "Tool 1: 'parameters' is not valid JSON"),
        ({"tools": [{"name": "a", "parameters": {"properties": {"b": {"type": "text"}}}}]}, "Tool 1: .*type"),
        ({"tools": [{"name": "a", "paramaters": {}}]}, "Did you mean 'parameters'"),
        ({"tools": WEATHER * 2}, "weather is repeated"),
        ({"tools": [{"name": "order"}]}, "order is in --tools and in the catalog"),
        ({"tools": "missing.csv"}, "missing.csv: It cannot be read"),
        ({"temperature": 1.1}, "from 0 to 1"),
        ({"temperature": float("nan")}, "from 0 to 1"),
        ({"max_tokens": 0}, "at least 1"),
        ({"max_turns": 0}, "at least 1"),
        ({"timeout": 0}, "above 0"),
        ({"model": "gpt-5"}, "should be anthropic:NAME or openai:NAME"),
        ({"request": " "}, "nothing to answer"),
        ({"history": "no/such/folder/chat.csv"}, "cannot be written"),
    ],
)
async def test_bad_options_are_refused_before_the_model_is_asked(model, shop, options, cause):
    with pytest.raises(ToolrelayError, match=cause):
        await chat(**{"request": "Hello", "model": OPENAI, "client": shop} | options)
    assert model.requests == []


async def test_the_actor_the_list_and_the_approver_go_with_each_call(log, model, shop):
    model.will(Say(calls=[LOOK_UP, REFUND]), "Done.")
    options = {"actor": {"tenant": "acme"}, "only": "refund", "approver": "grace"}
    with pytest.raises(ToolrelayError, match="actor takes only"):
        await chat("Refund it", model=OPENAI, client=shop, actor={"team": "a"})
    await chat("Refund it", model=OPENAI, client=shop, approve=lambda _: True, **options)
    assert (len(model.requests[0]["tools"]), codes_in(model.requests[1])) == (1, ["unknown_function", "ok"])
    assert log[-1].items() >= {"tenant": "acme", "approved_by": "grace"}.items()


def through_call_tool(name, arguments):
    return "call_tool", {"name": name, "arguments": arguments}


@every_model_api
async def test_with_search_the_model_finds_a_function_and_the_user_is_asked_about_that(model, shop, provider, api):
    asked = []
    model.will(Say(calls=[("find_tools", {"query": "refund"})]), Say(calls=[through_call_tool(*REFUND)]), "Done.")
    await chat("Refund 5.", model=provider, client=shop, search=True, approve=lambda call: not asked.append(call))
    assert [tool.get("function", tool)["name"] for tool in model.requests[0]["tools"]] == ["find_tools", "call_tool"]
    assert json.loads(results_in(model.requests[1])[0])["tools"][0]["name"] == "refund"
    assert [(call.name, call.arguments) for call in asked] == [("refund", '{"amount":5}')]
    assert [seen.json for seen in api.requests] == [{"amount": 5}]


async def test_an_interrupted_call_tool_is_in_doubt_only_if_its_function_changes_something(model, shop):
    calls = [("find_tools", {"query": "x"}), through_call_tool(*LOOK_UP), through_call_tool(*ORDER)]
    rows = [
        {"role": "assistant", "name": name, "tool_call_id": f"c{at}", "content": json.dumps(arguments)}
        for at, (name, arguments) in enumerate(calls)
    ]
    model.will("Done.")
    await chat(model=OPENAI, client=shop, search=True, history=[{"role": "user", "content": "Go."}, *rows])
    assert codes_in(model.requests[0]) == ["interrupted", "interrupted", "outcome_unknown"]
