"""An ordinary call over HTTP is answered past the SDK, and just as the SDK would answer it."""

import asyncio
import json

import aiohttp
import pytest

from tests.support import until
from tests.support.catalog import write_functions
from tests.support.mcp_server import ERAS, STATELESS, code_of, connect, functions
from toolrelay import Client
from toolrelay.mcp import direct, process
from toolrelay.mcp.address import read_address
from toolrelay.mcp.server import ToolServer
from toolrelay.mcp.shutdown import Shutdown

OLD, NEW = "2025-11-25", "2026-07-28"


@pytest.fixture
async def url(api, tmp_path, log):
    client = Client.embedded(write_functions(tmp_path, functions(api)))
    running = asyncio.create_task(process.serve(client, {}, read_address("0"), stop := Shutdown()))
    yield (await until(lambda: [line["url"] for line in log if line["event"] == "mcp.ready"]))[0]
    stop.request()
    await running


@pytest.fixture
def released(api):
    """The API answers `slow` once this is set."""

    async def answer(_request):
        await event.wait()
        return {"done": True}

    api.on("/slow", answer)
    return (event := asyncio.Event())


async def send(url, headers, method, **message):
    data = json.dumps({"jsonrpc": "2.0", "method": method, **message})
    async with aiohttp.request("POST", url, data=data, headers=headers) as response:
        text = await response.text()
    return response, json.loads(text[text.index("{") :]) if "{" in text else text


async def headers_for(url, revision):
    """With a new session, in the revision that has them."""
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    if revision == OLD:
        params = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        response, _ = await send(url, headers, "initialize", id=0, params=params)
        headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        await send(url, headers, "notifications/initialized")
    return headers | {"MCP-Protocol-Version": revision, "Mcp-Method": "tools/call"}


@pytest.mark.parametrize("revision", [OLD, NEW])
async def test_the_answers_are_those_of_the_sdk(url, api, revision, monkeypatch):
    async def answers():
        for name, arguments, id, more_headers in (
            ("getProduct", {"id": 7}, 1, {}),
            ("getProduct", {"id": "x"}, "größe", {}),
            ("picture", None, 2, {}),
            ("manual", {}, 3, {}),
            ("nothing", {}, 4, {}),
            ("replace", [], 5, {}),
            ("replace", {}, True, {}),
            ("replace", {}, 6, {"Accept": "text/html"}),
            ("replace", {}, 7, {"Content-Type": "text/plain"}),
            ("replace", {}, 8, {"Mcp-Name": "getProduct"}),
            ("replace", {}, 9, {"Mcp-Session-Id": "0" * 32}),
            ("replace", {}, 10, {"MCP-Protocol-Version": "2030-01-01"}),
            ("replace", {}, 11, {"Content-Type": "application/json-seq"}),
            ("replace", {}, 12, {"Content-Type": "Application/JSON"}),
            ("replace", {}, 13, {"Content-Type": "application/json; charset=utf-8"}),
            ("replace", {}, 14, {"Origin": "http://other.example"}),
            ("replace", {}, 15, {"Host": "other.example"}),
            ("replace", {}, 16, {"MCP-Protocol-Version": "2024-11-05"}),
            ("replace", {"a": json.loads("[" * 250 + "]" * 250)}, 17, {}),
            ("replace", {"a": "\ud800"}, 18, {}),
            ("replace", {}, 10**30, {}),
        ):
            params = {"name": name, "arguments": arguments, "_meta": STATELESS if revision == NEW else {}}
            all_headers = headers | {"Mcp-Name": name} | more_headers
            response, answer = await send(url, all_headers, "tools/call", id=id, params=params)
            yield response.status, "Mcp-Session-Id" in response.headers, answer, len(api.requests)
            api.requests.clear()

    headers = await headers_for(url, revision)
    ours = [each async for each in answers()]
    monkeypatch.setattr(direct.DirectCalls, "_as_ordinary", lambda *_: None)
    assert ours == [each async for each in answers()]


async def test_a_session_whose_handshake_failed_calls_nothing(url, api):
    headers = await headers_for(url, NEW) | {"MCP-Protocol-Version": OLD}
    response, _ = await send(url, headers, "initialize", id=0, params={})
    headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
    _, answer = await send(url, headers, "tools/call", id=1, params={"name": "replace"})
    assert "before initialization" in answer["error"]["message"] and api.requests == []


async def test_only_a_cancel_that_the_sdk_accepts_stops_a_call(url, api, released):
    headers = await headers_for(url, OLD)
    calls = [asyncio.create_task(send(url, headers, "tools/call", id=id, params={"name": "slow"})) for id in (1, 2)]
    await until(lambda: len(api.paths()) == 2)
    async with aiohttp.request("DELETE", url, headers=headers | {"MCP-Protocol-Version": NEW}) as response:
        assert response.status == 405
    for id, jsonrpc, status in ((1, "1.0", 400), (2, "2.0", 202)):
        response, _ = await send(url, headers, "notifications/cancelled", params={"requestId": id}, jsonrpc=jsonrpc)
        assert response.status == status
    assert (await calls[1])[1]["error"]["message"] == "Request cancelled"
    released.set()
    assert code_of((await calls[0])[1]["result"]) == "ok"


@pytest.mark.parametrize("era", ERAS)
async def test_the_official_clients_calls_are_ordinary(url, era, monkeypatch):
    monkeypatch.delattr(ToolServer, "_answer")
    monkeypatch.setattr(direct, "MAX_WAIT", 60)
    async with connect(url, era) as client:
        assert not (await client.call_tool("getProduct", {"id": 7})).is_error


@pytest.mark.parametrize("era", ERAS)
async def test_a_slow_write_that_the_sdk_takes_over_is_sent_once(url, api, era, monkeypatch):
    monkeypatch.setattr(direct, "MAX_WAIT", 0)
    api.on("/slow", {"done": True})
    async with connect(url, era) as client:
        assert (await client.call_tool("slow")).content[0].text == '{"done":true}'
    assert api.paths() == ["/slow"]


async def test_ending_a_session_cancels_its_calls_and_no_others(url, api, released, log):
    sessions = [await headers_for(url, OLD) for _ in range(2)]
    calls = [asyncio.create_task(send(url, each, "tools/call", id=1, params={"name": "slow"})) for each in sessions]
    await until(lambda: len(api.paths()) == 2)
    async with aiohttp.request("DELETE", url, headers=sessions[0]):
        assert "error" in (await calls[0])[1]
    released.set()
    assert code_of((await calls[1])[1]["result"]) == "ok"
    await until(lambda: [line for line in log if line["event"] == "mcp.call_abandoned"])
    response, _ = await send(url, sessions[0], "tools/call", id=2, params={"name": "slow"})
    assert (response.status, len(api.paths())) == (404, 2)
