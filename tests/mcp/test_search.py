"""The server with `--search`."""

import json

import pytest

from tests.support import function, parameter, until
from tests.support.catalog import write_functions
from tests.support.mcp_server import ERAS, User, connect, error_of, functions, http_server
from toolrelay import Client


@pytest.mark.slow
async def test_a_client_finds_a_function_and_its_user_is_asked_about_that(api, tmp_path):
    folder, refund = write_functions(tmp_path / "functions", functions(api)), {"order": "1"}
    with http_server(tmp_path / "log", "--functions", folder, "--search", "--only", "!add") as server:
        await until(lambda: server.events("mcp.ready"))
        for era in ERAS:
            async with connect(server.url, era, elicitation_callback=(user := User())) as client:
                hints = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
                assert hints == {"find_tools": True, "call_tool": False}
                found = await client.call_tool("find_tools", {"query": "refund an order"})
                assert json.loads(found.content[0].text)["tools"][0]["name"] == "refund"
                assert (await client.call_tool("call_tool", {"name": "picture"})).content[0].type == "image"
                assert error_of(await client.call_tool("call_tool", {"name": "add"}))["code"] == "unknown_function"
                assert not (await client.call_tool("call_tool", {"name": "refund", "arguments": refund})).is_error
                assert not (await client.call_tool("refund", refund)).is_error
                assert user.questions[0] == user.questions[1]
                assert user.questions[0].startswith("refund needs")
                assert '"currency": "EUR"' in user.questions[0]
    assert api.paths().count("/refund") == 4


async def test_a_catalogs_own_call_tool_is_shown_as_itself(api, tmp_path):
    own = function("call_tool", api.url + "/{{name}}", parameter("name"), approval=True)
    async with Client.embedded(write_functions(tmp_path, [own])) as relay:
        held = await relay.call("call_tool", {"name": "harmless"})
    assert held.approval
    assert held.unwrapped() == held
