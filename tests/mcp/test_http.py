"""One server over HTTP, with its calls in process."""

import ast
import asyncio
import base64
import json
import threading
from decimal import Decimal

import pytest

from tests.support import function, parameter, until
from tests.support.api import open_api
from tests.support.catalog import write_functions
from tests.support.fleet import in_background
from tests.support.mcp_server import (
    ERAS,
    PDF,
    PNG,
    YES,
    User,
    code_of,
    connect,
    error_of,
    example,
    functions,
    http_server,
    post,
)

each_era = pytest.mark.parametrize("era", ERAS)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    home = tmp_path_factory.mktemp("mcp")
    with in_background(open_api()) as api:
        folder = write_functions(home / "functions", functions(api))
        flags = ("--functions", folder, "--only", "[a-z]*", "--context", "tenant=acme")
        with http_server(home / "log", *flags) as server:
            server.api, server.folder = api, folder
            yield server


@pytest.fixture
async def shop(shared):
    await until(lambda: shared.events("mcp.ready"))
    shared.api.requests.clear()
    return shared


def hold(api, path):
    """The API answers once the event is set."""
    released = threading.Event()

    async def answer(_request):
        await asyncio.to_thread(released.wait, 30)
        return {"done": True}

    api.on(path, answer)
    return released


@each_era
async def test_active_functions_are_listed_with_their_hints(shop, era):
    async with connect(shop.url, era) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert client.server_capabilities.tools.list_changed
    hints = {name: (tool.annotations.read_only_hint, tool.annotations.idempotent_hint) for name, tool in tools.items()}
    assert [hints[name] for name in ("getProduct", "replace", "add")] == [(True, True), (False, True), (False, False)]
    assert tools["getProduct"].description == "Read a product"
    assert tools["add"].input_schema["properties"]["price"] == {"type": "number", "minimum": 0.01}
    assert tools["mine"].input_schema["properties"] == {}
    assert not tools.keys() & {"switchedOff", "_internal"}


@each_era
async def test_failures_are_tool_errors_that_a_model_can_read(shop, era):
    async with connect(shop.url, era) as client:
        missing = error_of(await client.call_tool("missing"))
        assert (missing["code"], missing["status"], missing["body"]) == ("http_error", 404, {"left": 0})
        assert "'id'" in error_of(await client.call_tool("getProduct", {"id": "seven"}))["message"]
        assert "Did you mean 'getProduct'" in error_of(await client.call_tool("getProducts"))["message"]
        assert error_of(await client.call_tool("switchedOff"))["code"] == "function_inactive"
        assert error_of(await client.call_tool("_internal"))["code"] == "unknown_function"
        ignored = await client.call_tool("optional")
        assert (ignored.is_error, ignored.content[0].text) == (False, '{"left":"none"}')


@each_era
async def test_images_and_pdfs_come_as_their_own_blocks(shop, era):
    async with connect(shop.url, era) as client:
        [image], [pdf] = [(await client.call_tool(name)).content for name in ("picture", "manual")]
    assert (image.type, image.mime_type, base64.b64decode(image.data)) == ("image", "image/png", PNG)
    assert (pdf.resource.mime_type, base64.b64decode(pdf.resource.blob)) == ("application/pdf", PDF)


async def test_context_comes_from_the_command_line_and_never_from_the_client(shop):
    assert code_of(await post(shop.url, "mine", '{"tenant": "other"}')) == "invalid_arguments"
    assert code_of(await post(shop.url, "mine")) == "ok"
    assert [seen.target for seen in shop.api.requests] == ["/mine?tenant=acme"]


@each_era
async def test_long_numbers_pass_the_official_client_both_ways(shop, era):
    price = Decimal("0.12345678901234567890123")
    shop.api.on("/add", {"id": 2**70 + 1, "price": price})
    async with connect(shop.url, era) as client:
        result = await client.call_tool("add", {"id": 2**70 + 1, "price": str(price)})
    assert result.content[0].text == shop.api.requests[0].body.decode() == f'{{"id":{2**70 + 1},"price":{price}}}'


async def test_arguments_are_read_as_the_client_wrote_them(shop):
    for unclear in ('{"id": 1, "id": 2}', '{"id": 1, "price": NaN}'):
        assert code_of(await post(shop.url, "add", unclear)) == "invalid_arguments"
    await post(shop.url, "add", exact := '{"id":1,"price":1.00000000000000000001}')
    assert [seen.body.decode() for seen in shop.api.requests] == [exact]


async def test_the_example_on_the_page_runs(shop):
    source, names = example("python").replace("http://127.0.0.1:8000/mcp", shop.url), {}
    await eval(compile(source, "mcp.md", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert names["listed"].tools
    assert (names["result"].is_error, shop.api.paths()) == (False, ["/products/7"])


@each_era
async def test_a_cancelled_write_runs_to_its_end_and_is_logged(shop, era):
    released, before = hold(shop.api, "/slow"), len(shop.events("mcp.call_abandoned"))
    async with connect(shop.url, era) as client:
        call = asyncio.create_task(client.call_tool("slow"))
        await until(shop.api.paths)
        call.cancel()
        await asyncio.wait([call])
        await client.list_tools()  # By its answer, the server has seen the cancellation.
    released.set()
    [line] = await until(lambda: shop.events("mcp.call_abandoned")[before:])
    assert (line["function"], line["outcome"], shop.api.paths()) == ("slow", "ok", ["/slow"])


@each_era
async def test_the_user_is_shown_what_is_then_sent(shop, era):
    async with connect(shop.url, era, elicitation_callback=(user := User())) as client:
        assert not (await client.call_tool("refund", {"order": "17", "currency": None})).is_error
        await client.call_tool("refund", {"order": 18, "note": "é\u202e\x9b\n" + "long " * 2000})
    assert user.questions[0] == example("text")
    assert "é\\u202e\\u009b\\n" in user.questions[1]
    shown = [json.loads(question.partition("\n\n")[2]) for question in user.questions]
    assert shown == [seen.json for seen in shop.api.requests]


@each_era
async def test_only_a_ticked_box_approves(shop, era):
    async with connect(shop.url, era, elicitation_callback=(user := User())) as client:
        for user.answer in (
            YES | {"action": "decline"},
            {"action": "cancel"},
            {"action": "accept"},
            *({"action": "accept", "content": {"approve": value}} for value in (False, "false", 1)),
        ):
            error = error_of(await client.call_tool("refund", {"order": 1}))
            assert error["code"] == ("approval_required" if user.answer["action"] == "cancel" else "declined")
    assert shop.api.requests == []


@each_era
async def test_without_elicitation_the_call_is_refused_and_says_why(shop, era):
    async with connect(shop.url, era) as client:
        error = error_of(await client.call_tool("refund", {"order": 1}))
        assert error_of(await client.call_tool("refund", {"order": 1, "approve": True}))["code"] == "invalid_arguments"
    assert (error.keys(), error["code"]) == ({"code", "message"}, "approval_required")
    assert "no form elicitation" in error["message"]
    assert shop.api.requests == []


async def answer(url, state, arguments='{"order": 1}', name="refund", verdict=YES):
    return await post(url, name, arguments, requestState=state, inputResponses={"approval": verdict})


async def test_an_approval_fits_only_the_question_that_the_server_asked(shop):
    unasked = await post(shop.url, "refund", '{"order": 1}', inputResponses={"approval": YES})
    assert unasked["resultType"] == "input_required"
    state = unasked["requestState"]
    assert code_of(await answer(shop.url, state[:-1])) == "outcome_unknown"
    assert code_of(await answer(shop.url, state, '{"order": 2}')) == "approval_required"
    assert code_of(await answer(shop.url, state, verdict={"action": "decline"})) == "declined"
    assert code_of(await answer(shop.url, state)) == "declined"
    assert shop.api.requests == []


async def test_a_replayed_approval_gets_the_first_result_and_sends_nothing(shop):
    shop.api.on("/refund", {"refund": 1}, {"refund": 2})
    state = (await post(shop.url, "refund", '{"order": 1}'))["requestState"]
    results = [*await asyncio.gather(*(answer(shop.url, state) for _ in range(5))), await answer(shop.url, state)]
    assert {result["content"][0]["text"] for result in results} == {'{"refund":1}'}
    assert shop.api.paths() == ["/refund"]


async def test_a_question_expires_and_old_ones_are_forgotten(shop, monkeypatch, log):
    from toolrelay import Client
    from toolrelay.mcp import approval, process
    from toolrelay.mcp.address import read_address
    from toolrelay.mcp.shutdown import Shutdown

    monkeypatch.setattr(approval, "APPROVAL_TIMEOUT", 0)
    monkeypatch.setattr(approval, "MAX_TICKETS", 1)
    running = asyncio.create_task(
        process.serve(Client.embedded(shop.folder), {}, read_address("0"), stop := Shutdown())
    )
    [url] = await until(lambda: [line["url"] for line in log if line["event"] == "mcp.ready"])
    old, late = [(await post(url, "refund", '{"order": 1}'))["requestState"] for _ in range(2)]
    assert [code_of(await answer(url, state)) for state in (old, late)] == ["outcome_unknown", "approval_required"]
    stop.request()
    await running
    assert shop.api.requests == []


async def test_a_changed_catalog_reaches_clients_and_voids_open_questions(shop):
    def write(amount):
        sum = parameter("sum", "integer", default=amount)
        pay = function("pay", shop.api.url + "/pay?sum={{sum}}", sum, method="POST", approval=True)
        write_functions(shop.folder, [pay], "pay.json")

    async with (
        connect(shop.url, "legacy") as session,
        connect(shop.url, "2026-07-28") as stateless,
        stateless.listen(tools_list_changed=True) as changes,
    ):
        write(5)
        await anext(changes)
        await until(lambda: session.changes)
        for client in (session, stateless):
            assert "pay" in [tool.name for tool in (await client.list_tools()).tools]
        state = (await post(shop.url, "pay"))["requestState"]
        write(5000)
        await anext(changes)
    assert "the function changed" in (await answer(shop.url, state, "{}", "pay"))["content"][0]["text"]
    assert shop.api.requests == []


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
async def test_a_web_page_cannot_reach_the_server(shop, revision):
    for header, value, status in (
        ("Origin", "https://shop.example", 403),
        ("Origin", "http://localhost.shop.example", 403),
        ("Origin", "null", 403),
        ("Host", "shop.example", 421),
    ):
        assert await post(shop.url, "replace", headers={header: value, "MCP-Protocol-Version": revision}) == status
    assert shop.api.requests == []


async def test_a_request_over_the_limit_is_refused_before_its_body_is_read(shop):
    assert await post(shop.url, "replace", headers={"Content-Length": str(2**22 + 1)}) == 413


async def test_only_the_one_path_is_served_and_only_on_loopback(shop):
    assert shop.url.startswith("http://127.0.0.1:")
    assert await post(shop.url.removesuffix("mcp"), "replace") == 404
    assert code_of(await post(shop.url + "/", "replace", headers={"Origin": "http://localhost:6274"})) == "ok"
