"""The keys of an MCP server's API and of its functions."""

import json

import pytest

from tests.support import parameter
from tests.support.catalog import write_functions
from tests.support.mcp_functions import server, tool
from tests.support.processes import toolrelay
from toolrelay.backends.mcp import target
from toolrelay.catalog.apis import check_entries

URL = "https://mcp.x.example/mcp"
KEY = {"parameters": [parameter("key", secret="KEY")]}


@pytest.mark.parametrize(
    ("api", "error"),
    [
        (server({"url": URL, "command": ["x"]}), "either 'url' or 'command'"),
        (server({"url": URL, "env": {"A": "b"}}), "only a 'command' gets"),
        (server("mcp.x.example"), "'mcp.url' should start with http"),
        (server({"command": "node server.js"}), "should be a list of words"),
        (server({"command": ["x", "{{key}}"]}, **KEY), "Pass it in 'mcp.env'"),
        (server({"command": ["x"], "env": {"A": "{{typo}}"}}), "{{typo}} has no parameter"),
        (server({"command": ["x"]}, headers={"A": "b"}), "'headers' only applies to a server with a 'url'"),
        (server(URL, headers={"accept": "text/html"}), "belongs to the protocol"),
        (server({"command": ["x", "{{a}}"]}, parameters=[parameter("a")]), "would let the model decide"),
        (server(URL, tool("f", parameter("a"), headers={"A": "{{a}}"})), "would let the model decide"),
        (server(URL, tool("f", parameter("key")), headers={"A": "{{key}}"}, **KEY), "Rename it"),
        (server(URL, tool("f", mcp={"command": ["x"]})), "for its API to say"),
        (server(URL, tool("f", endpoint="/a")), "unknown key 'endpoint'"),
        (server(URL, {"name": "f"}), "has no 'tool'"),
    ],
)
def test_an_error_names_its_cause(api, error):
    entry = check_entries([api])[0]
    assert error in " ".join(entry.errors)
    assert not entry.is_active


def test_without_the_sdk_a_function_says_what_to_install(monkeypatch):
    monkeypatch.setattr(target, "_has_sdk", lambda: False)
    assert "pip install 'toolrelay[mcp]'" in check_entries([server(URL)])[0].function.unset(())[0]


@pytest.mark.parametrize(
    ("api", "shown"),
    [
        (server(URL, headers={"A": "{{key}}"}, **KEY), {"url": URL, "headers": {"A": "[redacted]"}}),
        (
            server({"command": ["x", 1], "env": {"A": "{{key}}"}}, **KEY),
            {"command": ["x", "1"], "env": {"A": "[redacted]"}},
        ),
    ],
)
async def test_a_dry_run_shows_the_server_and_the_arguments(tmp_path, api, shown):
    flags = ("--functions", write_functions(tmp_path, [api]), "--dry-run", "--allow-commands")
    done = await toolrelay("call", "write", json.dumps({"action": "a"}), *flags, SECRET_KEY="the-key")
    assert done.json == {"mcp": shown, "tool": "write", "arguments": {"action": "a"}}
