"""What a tool's answer becomes, and that all which applies to any function applies to a tool."""

import base64
from decimal import Decimal

import pytest
from aiohttp import web

from tests.support import parameter
from tests.support.mcp_functions import SCRIPTED, ScriptedServer, server, tool
from tests.support.scripted_mcp import NEW, text
from toolrelay.core.calls import Actor

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)
IMAGE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
DESCRIBED = '{"contentType":"image/png","bytes":36,"note":"This is no text."}'
HELLO = {"type": "text", "text": "Hello"}


def resource(**keys):
    return {"type": "resource", "resource": {"uri": "file:///a", **keys}}


@pytest.fixture
def mcp(api):
    return ScriptedServer(api, NEW)


@pytest.mark.parametrize(
    ("result", "content", "has_image"),
    [
        (text("Größe\n"), "Größe\n", False),
        ({"content": [HELLO, HELLO]}, "Hello\nHello", False),
        ({"content": [HELLO], "structuredContent": {"n": 1}}, '{"n": 1}', False),
        ({"structuredContent": {"n": 1}}, '{"n": 1}', False),
        ({"content": [HELLO], "structuredContent": {"result": "Hello"}}, "Hello", False),
        ({"content": [HELLO], "structuredContent": {}}, "Hello", False),
        ({"content": [IMAGE]}, DESCRIBED, True),
        ({"content": [HELLO, IMAGE, IMAGE]}, f"Hello\n{DESCRIBED}\n{DESCRIBED}", True),
        ({"content": [IMAGE], "structuredContent": {"n": 1}}, '{"n": 1}', True),
        ({"content": [resource(text="a,b")]}, "a,b", False),
        ({"content": [resource(blob=IMAGE["data"], mimeType="image/png")]}, DESCRIBED, True),
        ({"content": [HELLO, resource(blob="YSxi", mimeType="text/csv")]}, "Hello\na,b", False),
        ({"content": [IMAGE | {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}]}, None, False),
        ({"content": [{"type": "resource_link", "uri": "file:///a", "name": "a"}]}, None, False),
    ],
)
async def test_each_kind_of_content(mcp, in_process, result, content, has_image):
    answer = await (await in_process(server(mcp.url))).call("read", {"result": result})
    assert (answer.outcome, answer.media) == ("ok", ("image/png", PNG) if has_image else None)
    assert answer.content == content if content else {"audio/wav", "file:///a"} & set(answer.json.values())


@pytest.mark.parametrize(
    ("arguments", "outcome", "body"),
    [
        ({"result": text("No such order") | {"isError": True}}, "api_error", "No such order"),
        ({"error": {"code": -32602, "message": "Unknown"}}, "api_error", {"code": -32602, "message": "Unknown"}),
        ({"result": {"content": "no list"}}, "outcome_unknown", None),
        ({"result": {"content": [IMAGE | {"data": "A"}]}}, "bad_response", None),
        (
            {"result": {"resultType": "input_required", "inputRequests": {"a": {"method": "roots/list"}}}},
            "api_error",
            None,
        ),
        ({"result": {"resultType": "input_required", "requestState": "later"}}, "outcome_unknown", None),
    ],
)
async def test_a_failure_is_reported_and_the_call_is_not_sent_again(mcp, in_process, arguments, outcome, body):
    answer = await (await in_process(server(mcp.url))).call("write", arguments)
    assert (answer.outcome, answer.error.get("body"), len(mcp.calls)) == (outcome, body, 1)


async def test_numbers_keep_their_digits_both_ways(mcp, in_process):
    numbers = b'{"id":123456789012345678901234567890,"amount":0.10000000000000000001}'
    answer = b'{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","structuredContent":%b}}' % numbers
    mcp.on_call = [web.Response(body=answer)]
    relay = await in_process(server(mcp.url, tool("f", parameter("id", "integer"), parameter("amount", "number"))))
    arguments = {"id": 123456789012345678901234567890, "amount": Decimal("0.10000000000000000001")}
    assert (await relay.call("f", arguments)).content == numbers.decode()
    assert numbers in mcp.calls[0].body


async def test_a_result_is_selected_redacted_and_cut(mcp, in_process, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", key := "a-key-that-must-not-leak")
    shaped = tool("shaped", *SCRIPTED, response={"select": "rows[0]"})
    relay = await in_process(server(mcp.url, tool("f", *SCRIPTED), shaped, response={"maxBytes": 1000}))
    rows = {"rows": [key, *["row"] * 1000]}
    leaking_image = IMAGE | {"data": base64.b64encode(PNG + key.encode()).decode()}
    for result in (text(rows), {"structuredContent": rows}, text(rows) | {"isError": True}):
        answer = await relay.call("f", {"result": result})
        assert (key in answer.content, len(answer.content) <= 1000) == (False, True)
    assert (await relay.call("shaped", {"result": text(rows)})).json == "[redacted]"
    assert (await relay.call("f", {"result": {"content": [HELLO, leaking_image]}})).media is None


async def test_a_tool_gets_checked_fixed_and_supplied_arguments_but_not_its_servers_key(mcp, in_process, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", "the-key")
    parameters = parameter("n", "integer"), parameter("mode"), parameter("user", actor="user")
    signing = {"headers": {"X-Key": "{{key}}"}, "parameters": [parameter("key", secret="KEY")]}
    relay = await in_process(
        server(mcp.url, tool("f", *parameters), overrides={"f": {"set": {"mode": "a"}}}, **signing)
    )
    assert (await relay.call("f", {"n": "many"}, actor=Actor(user="ada"))).outcome == "invalid_arguments"
    assert (await relay.call("f", {"n": "7"}, actor=Actor(user="ada"))).json == {"n": 7, "mode": "a", "user": "ada"}


async def test_a_cut_result_and_an_image_beside_text_are_kept(mcp, in_process):
    relay = await in_process(server(mcp.url, response={"keep": True, "maxBytes": 1000}))
    id = (await relay.call("read", {"result": {"structuredContent": {"rows": list(range(1000))}}})).json["resultId"]
    assert "999" in (await relay.call("read_result", {"id": id, "select": "rows[-1]"})).content
    assert "resultId" in (await relay.call("read", {"result": {"content": [IMAGE]}})).content
    mixed = await relay.call("read", {"result": {"content": [HELLO, IMAGE]}})
    assert ("Hello" in mixed.content, "resultId" in mixed.content, mixed.media.data) == (True, True, PNG)


async def test_only_approval_and_redelivery_hold_a_write_back(mcp, in_process):
    relay = await in_process(server(mcp.url, approval=True))
    assert (await relay.call("write", only=("read",))).outcome == "unknown_function"
    approved = ((await relay.call("write")).error["approval"],)
    assert (await relay.call("write", {"action": "other"}, approved=approved)).outcome == "approval_required"
    assert (await relay.call("write", approved=approved, redelivered=True)).outcome == "outcome_unknown"
    assert mcp.api.requests == []
    assert (await relay.call("write", approved=approved)).outcome == "ok"


async def test_the_ledger_answers_a_redelivered_write(mcp, in_process, valkey, queue):
    relay = await in_process(server(mcp.url), ledger_url=valkey.url)
    for redelivered in (False, True):
        answer = await relay.call("write", {"action": "once"}, message_id=queue, redelivered=redelivered)
        assert answer.json == {"action": "once"}
    assert len(mcp.calls) == 1
