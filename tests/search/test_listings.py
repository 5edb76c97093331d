"""The tools that stand in for a catalog, the providers' own search, and a listing's revision."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from tests.support import function, parameter, until
from tests.support.catalog import write_functions
from tests.support.docs import blocks
from tests.support.judges import judge_strict, judge_tools, typed_dict
from toolrelay import Client, SyncClient, ToolrelayError
from toolrelay.cli import app
from toolrelay.core.format_names import FORMAT_NAMES
from toolrelay.formats.listing import ListingRequest

URL = "https://api.example"
CATALOG = [
    function("help", URL, pinned=True),
    *(function(f"f{number}", URL + "/{{id}}", parameter("id")) for number in range(130)),
]


def names(tools):
    return [tool.get("name") for tool in tools]


def run_tools(folder, *flags):
    return CliRunner().invoke(app, ["tools", str(folder), *flags], catch_exceptions=False)


def definitions_in(value):
    if isinstance(value, dict) and "name" in value:
        return [value]
    return [
        each
        for inner in (value.values() if isinstance(value, dict) else value)
        if isinstance(inner, dict | list)
        for each in definitions_in(inner)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_functions(tmp_path_factory.mktemp("catalog"), CATALOG)


@pytest.fixture(scope="module")
def relay(folder):
    with SyncClient.embedded(folder, reload=False) as client:
        yield client


@pytest.mark.parametrize("format", FORMAT_NAMES)
def test_two_tools_and_the_pinned_stand_in_for_the_catalog(relay, format):
    tools, notes = relay.definitions(format, search=True)
    judge_tools(format, tools)
    assert (names(definitions_in(tools)), notes) == (["find_tools", "call_tool", "help"], [])


@pytest.mark.parametrize("format", sorted({*FORMAT_NAMES} - {"plain", "mcp"}))
def test_both_are_strict_wherever_there_is_a_strict_mode(relay, format):
    tools, notes = relay.definitions(format, search=True, strict=True)
    judge_tools(format, tools)
    assert notes == []
    for tool in definitions_in(tools):
        [schema] = [value.get("json", value) for value in tool.values() if isinstance(value, dict)]
        judge_strict(format, schema)


def test_a_listing_with_search_obeys_only(relay):
    assert names(relay.tools("plain", search=True, only="f1")) == ["find_tools", "call_tool"]
    assert relay.tools("plain", search=True, only="nothing") == []


def test_a_function_of_the_same_name_is_listed_in_a_builtins_place(tmp_path):
    own = [function("find_tools", URL, description="Ours", pinned=True), function("call_tool", URL), CATALOG[1]]
    with SyncClient.embedded(write_functions(tmp_path, own), reload=False) as relay:
        listed = relay.tools("plain", search=True, only="!call_tool")
    assert [(tool["name"], tool["description"]) for tool in listed] == [("find_tools", "Ours")]


@pytest.mark.parametrize("format", ["anthropic", "responses"])
def test_native_search_defers_all_but_the_pinned_in_the_sdks_own_types(relay, format):
    from anthropic.types import ToolParam, ToolSearchToolBm25_20251119Param
    from openai.types.responses import FunctionToolParam, ToolSearchToolParam

    kinds = {
        "anthropic": (ToolSearchToolBm25_20251119Param, ToolParam),
        "responses": (ToolSearchToolParam, FunctionToolParam),
    }
    (searcher, *tools), notes = relay.definitions(format, search="native")
    typed_dict(kinds[format][0], searcher)
    typed_dict(list[kinds[format][1]], tools)
    assert ([tool.pop("defer_loading", False) for tool in tools], notes) == ([False] + [True] * 130, [])
    assert tools == relay.definitions(format).tools
    assert names(relay.tools(format, search="native", only="help")) == ["help"]


@pytest.mark.parametrize(
    ("format", "search", "error"), [("gemini", "native", "Only responses and anthropic"), ("mcp", "yes", "True, False")]
)
def test_a_search_that_does_not_exist_is_refused(relay, format, search, error):
    with pytest.raises(ToolrelayError, match=error):
        relay.tools(format, search=search)


def test_the_command_gives_the_size_and_points_to_search(folder):
    whole = run_tools(folder, "--format", "openai")
    assert whole.stderr.startswith("131 tools, 2")
    assert "--search gives" in whole.stderr
    assert "openai takes 128 in a request. Use `search`" in whole.stderr
    searching = run_tools(folder, "--format", "plain", "--search")
    assert (names(json.loads(searching.stdout)), searching.stderr[:11]) == (
        ["find_tools", "call_tool", "help"],
        "3 tools, 1.",
    )
    assert json.loads(run_tools(folder, "--format", "responses", "--native").stdout)[0] == {"type": "tool_search"}


@pytest.mark.slow
async def test_a_worker_searches_and_sends_a_list_only_when_its_revision_is_new(agent, broker, start_worker, tmp_path):
    worker = await start_worker(FUNCTIONS=write_functions(tmp_path, CATALOG))
    reply = await agent.ask({"format": "plain", "search": True}, type="list_tools")
    assert names(reply.body) == ["find_tools", "call_tool", "help"]
    known = {"known-revision": reply.message.headers["revision"]}
    assert (await agent.ask({"format": "plain", "search": True}, type="list_tools", headers=known)).body is None

    async with Client(broker.url, queue=agent.queue) as relay, Client.embedded(tmp_path) as other:
        assert names((await relay.call("find_tools", {"query": "f7"})).json()["tools"]) == ["f7"]
        request = ListingRequest("mcp")
        revision = (await other.listing(request, timeout=30)).revision
        assert (await relay.listing(request, revision, timeout=30)).json is None
        assert (await relay.listing(request, revision, only="f1", timeout=30)).json
        write_functions(tmp_path, [function("added", URL)], "more.json")
        await until(lambda: len(worker.events("catalog.loaded")) == 2)
        assert b'"added"' in (await relay.listing(request, revision, timeout=30)).json


async def test_the_example_of_the_manual(api, tmp_path, monkeypatch, capsys):
    refund = function("createRefund", api.url + "/refunds/{{amount}}", parameter("amount", "integer"), method="POST")
    write_functions(tmp_path / "functions", [refund, *CATALOG[1:9]])
    monkeypatch.chdir(tmp_path)
    await asyncio.to_thread(exec, blocks("docs/search.md", "python")[0], {})
    assert capsys.readouterr().out == "['find_tools', 'call_tool']\nok\n"
    assert api.paths() == ["/refunds/5"]
