"""The official client on both transports, through a real worker."""

import asyncio
import signal
from types import SimpleNamespace

import aiohttp
import pytest

from tests.support import function, until
from tests.support.api import held_until
from tests.support.catalog import write_functions
from tests.support.mcp_server import ERAS, User, code_of, command, connect, error_of, functions, http_server, post

TOKEN = "a-token-for-the-tests"


def with_token(url):
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    return streamable_http_client(url, http_client=httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}))


async def test_the_official_client_lists_calls_approves_and_hears_of_changes(
    api, broker, queue, start_worker, tmp_path
):
    from mcp import StdioServerParameters

    folder, flags = (
        write_functions(tmp_path / "functions", functions(api)),
        ("--amqp-url", broker.url, "--queue", queue),
    )
    python, *arguments = command(*flags)
    worker = await start_worker(FUNCTIONS=folder)
    listening = asyncio.Barrier(5)

    async def use(server, era):
        async with connect(server, era, elicitation_callback=User()) as client:
            assert "getProduct" in [tool.name for tool in (await client.list_tools()).tools]
            assert (await client.call_tool("getProduct", {"id": 7})).content[0].text == '{"ok":true}'
            assert (await client.call_tool("picture")).content[0].type == "image"
            assert error_of(await client.call_tool("missing"))["status"] == 404
            assert not (await client.call_tool("refund", {"order": 1})).is_error
            if era == "legacy":
                await listening.wait()
                await until(lambda: client.changes)
            else:
                async with client.listen(tools_list_changed=True) as changes:
                    await listening.wait()
                    await anext(changes)
            assert "added" in [tool.name for tool in (await client.list_tools()).tools]

    with http_server(tmp_path / "log", *flags, MCP_TOKEN=TOKEN) as server:
        async with asyncio.TaskGroup() as clients:
            for era in ERAS:
                clients.create_task(use(StdioServerParameters(command=python, args=arguments), era))
            await until(lambda: server.events("mcp.ready"))
            for era in ERAS:
                clients.create_task(use(with_token(server.url), era))
            await listening.wait()
            write_functions(folder, [function("added", api.url)], "added.json")
    assert api.paths().count("/refund") == 4
    assert len(worker.events("call.finished")) == 4 * 5


async def test_a_token_is_needed_on_every_request_and_sigterm_answers_what_is_held(
    api, broker, queue, start_worker, tmp_path
):
    api.on("/slow", held_until(released := asyncio.Event(), {"done": True}))
    asked = asyncio.Event()

    async def never_answer(_context, _params):
        asked.set()
        await asyncio.Event().wait()

    with http_server(tmp_path / "log", "--amqp-url", broker.url, "--queue", queue, MCP_TOKEN=TOKEN) as server:
        await start_worker(*functions(api))
        await until(lambda: server.events("mcp.ready"))
        for given in ("", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"):
            assert await post(server.url, "replace", headers={"Authorization": given}) == 401
        for method in ("GET", "DELETE", "OPTIONS"):
            async with aiohttp.request(method, server.url) as response:
                assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert api.requests == []

        bearer = {"Authorization": f"bearer {TOKEN}"}
        async with (
            connect(with_token(server.url), "legacy", elicitation_callback=never_answer) as session,
            connect(with_token(server.url), "2026-07-28") as stateless,
            stateless.listen(tools_list_changed=True) as changes,
        ):
            await session.list_tools()
            held = asyncio.gather(session.call_tool("slow"), post(server.url, "slow", headers=bearer))
            refund = asyncio.create_task(session.call_tool("refund", {"order": 1}))
            await until(lambda: len(api.requests) == 2 and asked.is_set())
            server.process.send_signal(signal.SIGTERM)
            assert "no answer came" in error_of(await refund)["message"]
            assert [change async for change in changes] == []
            assert await post(server.url, "replace", headers=bearer) == 503
            released.set()
            in_session, posted = await held
            assert (in_session.content[0].text, code_of(posted)) == ('{"done":true}', "ok")
            assert await asyncio.to_thread(server.process.wait) == 0
    assert api.paths() == ["/slow", "/slow"]
    assert TOKEN not in server.log.read_text()


async def test_with_no_worker_listing_says_so_and_a_late_worker_is_announced(
    api, broker, queue, start_worker, monkeypatch
):
    from mcp import MCPError

    from toolrelay import Client
    from toolrelay.mcp import tools

    monkeypatch.setattr(tools, "_LIST_TIMEOUT", 0.1)
    async with Client(broker.url, queue=queue) as client:
        listed, changes = tools.ToolList(client), []
        listed.changes.subscribe(changes.append)
        looking = asyncio.create_task(listed.watch_catalog())

        async def refusal():
            with pytest.raises(MCPError) as refused:
                await listed.current()
            return "no worker is consuming" in str(refused.value)

        # A busy broker may not count the workers in time for the first look, which then only says that no reply came.
        await until(refusal)
        await start_worker(function("late", api.url))
        await until(lambda: changes)
        assert list(await listed.current()) == ["late"]
        looking.cancel()
        await asyncio.wait([looking])


async def test_while_nobody_answers_the_list_is_asked_for_ever_more_rarely_and_later_by_its_revision(monkeypatch):
    from toolrelay import ToolrelayError
    from toolrelay.formats.listing import Listing
    from toolrelay.mcp import tools

    waits, revisions = [], []

    async def listing(_request, known_revision, timeout):
        revisions.append(known_revision)
        waits.append(timeout)
        if len(waits) <= 8:
            raise ToolrelayError("No reply")
        return Listing(None if known_revision else b'[{"name": "f"}]', [], "first")

    monkeypatch.setattr(tools, "_POLL_INTERVAL", 0)
    listed = tools.ToolList(SimpleNamespace(listing=listing))
    looking = asyncio.create_task(listed.watch_catalog())
    await until(lambda: len(waits) >= 10)
    looking.cancel()
    assert waits[:10] == [5, 10, 20, 40, 80, 160, 300, 300, 300, 5]
    assert (revisions[8:10], [*await listed.current()]) == ([None, "first"], ["f"])


async def test_a_cancelled_request_stops_its_read_on_either_route(api, broker, queue, start_worker, tmp_path):
    folder = write_functions(tmp_path / "functions", [function("hung", api.on("/hung", held_until(asyncio.Event())))])
    await start_worker(FUNCTIONS=folder)
    for route in (("--functions", str(folder)), ("--amqp-url", broker.url, "--queue", queue)):
        with http_server(tmp_path / f"log{route[0]}", *route, "--actor", "user=ada") as server:
            await until(lambda: server.events("mcp.ready"))
            for number, era in enumerate(ERAS):
                api.requests.clear()
                async with connect(server.url, era) as client:
                    call = asyncio.create_task(client.call_tool("hung"))
                    await until(api.paths)
                    call.cancel()
                    [line] = await until(lambda number=number: server.events("mcp.call_abandoned")[number:])
                    assert line["outcome"] == "cancelled"
