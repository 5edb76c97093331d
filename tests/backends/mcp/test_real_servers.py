"""The official SDK's server, FastMCP's and a reference server from npm: imported, and then called behind a worker."""

import asyncio
import socket
import sys
from contextlib import asynccontextmanager

import pytest
import uvicorn
from starlette.responses import Response

from tests.support import sdk_server, until
from tests.support.catalog import write_functions
from tests.support.mcp_functions import import_into, server, tool
from tests.support.node import find_node, npm_package
from toolrelay import Client

pytestmark = pytest.mark.slow

EVERYTHING = "@modelcontextprotocol/server-everything"


@asynccontextmanager
async def serving(app, *, is_old=False):
    """An old server does not know the new protocol's probe."""

    async def front(scope, receive, send):
        is_probe = (b"mcp-method", b"server/discover") in scope.get("headers", ())
        await (Response(status_code=400) if is_old and is_probe else app)(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        http = uvicorn.Server(uvicorn.Config(front, log_config=None, timeout_graceful_shutdown=1))
        running = asyncio.create_task(http.serve([listener]))
        await until(lambda: http.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            http.should_exit = True
            await running


@pytest.mark.parametrize(
    ("is_old", "options"),
    [(False, {}), (True, {}), (True, {"json_response": True}), (True, {"stateless_http": True})],
    ids=["new", "sessions", "sessions in JSON", "stateless"],
)
async def test_the_sdks_server_over_http(tmp_path, is_old, options):
    async with serving(sdk_server.make_server().streamable_http_app(**options), is_old=is_old) as url:
        assert not (await import_into(tmp_path, url)).skipped
        async with Client.embedded(tmp_path) as relay:
            assert (await relay.call("greet", {"name": "Ada"})).content == "Hello, Ada"
            assert (await relay.call("order", {"lines": [{"item": "tea", "count": 2}]})).json() == {"items": 2}
            assert (await relay.call("order", {"lines": [{"count": 2}]})).outcome == "invalid_arguments"
            assert "No such order" in (await relay.call("refund")).error["body"]
            asked = await relay.call("ask")
            # Only a session's stream can carry a server's request. Elsewhere the tool fails at once.
            assert asked.content == "decline" if is_old and not options else asked.outcome == "api_error"


async def test_three_makes_of_server_behind_one_worker(tmp_path, start_worker, broker, queue):
    fastmcp = pytest.importorskip("fastmcp")
    script = npm_package(EVERYTHING, "2026.8.31") / "node_modules" / EVERYTHING / "dist" / "index.js"
    weather = fastmcp.FastMCP("weather")

    @weather.tool
    def forecast(city: str, days: int = 2) -> dict:
        return {city: ["sun"] * days}

    folder = tmp_path / "functions"
    async with serving(weather.http_app()) as url:
        await import_into(folder, url)
        assert len((await import_into(folder, str(find_node()), str(script))).functions) > 10
        write_functions(
            folder, [server({"command": [sys.executable, sdk_server.__file__]}, tool("chart"), tool("ask"))]
        )
        worker = await start_worker(FUNCTIONS=folder, ALLOW_COMMANDS=True)
        calls = [("forecast", {"city": "Oslo"}), ("get-sum", {"a": 2, "b": 3}), ("get-tiny-image", {}), ("get-env", {})]
        calls += [("get-resource-reference", {}), ("chart", {}), ("ask", {})]
        turn = [{"type": "tool_use", "id": name, "name": name, "input": arguments} for name, arguments in calls]
        async with Client(broker.url, queue=queue) as relay:
            reply = await relay.run({"role": "assistant", "content": turn}, timeout=120)
        await worker.stop()
    results = {block["tool_use_id"]: block["content"] for block in reply[0]["content"]}
    assert results["forecast"] == '{"Oslo":["sun","sun"]}'
    assert results["get-sum"] == "The sum of 2 and 3 is 5."
    assert "PATH" not in results["get-env"]
    assert "This is a plaintext resource" in results["get-resource-reference"]
    assert [[block["type"] for block in results[name]] for name in ("get-tiny-image", "chart")] == [
        ["image", "text"]
    ] * 2
    assert results["ask"] == "decline"
